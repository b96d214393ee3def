#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "io/file_position.hpp"
#include "state/file.hpp"
#include "stillwell/core/buffer.hpp"

namespace stillwell::detail {

/// A file or pipe, read a block at a time, with a count of its lines. It never joins bytes from
/// before and after a file was cut or rewritten.
class TextInput {
 public:
  /// This many line feeds follow `pending`, so a parser may read past its end.
  static constexpr std::size_t kPadding = 64;

  struct Place {
    std::uint64_t offset = 0;
    std::int64_t line = 1;
  };

  explicit TextInput(const std::string& path);

  /// What was read and not yet consumed. It moves at the next `fill` or `seek`.
  [[nodiscard]] std::string_view pending() const { return buffer_.view().substr(start_); }
  /// Whether nothing follows `pending`.
  [[nodiscard]] bool ended() const { return ended_; }
  [[nodiscard]] Place place() const { return place_; }

  void consume(std::size_t bytes, std::int64_t lines) {
    start_ += bytes;
    place_.offset += bytes;
    place_.line += lines;
  }

  /// Consumes lines of nothing but spaces, and a byte order mark. True if a row starts next.
  bool skip_blank_lines();

  /// Reads more, or finds the end. False if nothing came in time, if a growing file has no more
  /// for now, or if the file is `cut`. Throws `InputError` if the row that is pending is too long.
  bool fill(std::chrono::milliseconds patience = std::chrono::milliseconds{-1});
  /// Only if it is `replayable`.
  void seek(Place place);

  /// Whether the file may yet grow, so that its end does not end its last row. A pipe cannot.
  [[nodiscard]] bool growing() const { return growing_; }
  void set_growing(bool growing) { growing_ = growing && replayable_; }

  /// The first `length` bytes, as they were read. They must end among the file's first few
  /// thousand, or in what was consumed since the last `fill` or `seek`.
  [[nodiscard]] Prefix prefix(std::uint64_t length) const;
  /// Whether the file still has the first and the latest bytes that were read.
  [[nodiscard]] bool intact() const;
  /// Whether a `fill` found that it was not `intact`. It then reads no more.
  [[nodiscard]] bool cut() const { return cut_; }

  [[nodiscard]] bool replayable() const { return replayable_; }
  [[nodiscard]] const File& file() const { return file_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::uint64_t bytes_read() const { return bytes_read_; }

  /// Throws an `InputError` that names the file and the present line.
  [[noreturn]] void fail(std::string_view reason) const;

 private:
  std::string name_;
  File file_;
  bool replayable_;
  std::string head_;
  /// Before `pending`, it keeps enough consumed bytes for a fingerprint.
  Buffer buffer_;
  std::size_t start_ = 0;
  Place place_;
  bool ended_ = false;
  bool growing_ = false;
  bool cut_ = false;
  std::uint64_t bytes_read_ = 0;
};

}  // namespace stillwell::detail
