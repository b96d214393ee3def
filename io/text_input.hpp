#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "state/file.hpp"
#include "stillwell/core/buffer.hpp"

namespace stillwell::detail {

/// A file or pipe, read a block at a time, with a count of its lines.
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

  /// Reads more, or finds the end. False if nothing came in time. Throws `InputError` if the row
  /// that is pending is too long.
  bool fill(std::chrono::milliseconds patience = std::chrono::milliseconds{-1});
  /// Only if it is `replayable`.
  void seek(Place place);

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
  Buffer buffer_;
  std::size_t start_ = 0;
  Place place_;
  bool ended_ = false;
  std::uint64_t bytes_read_ = 0;
};

}  // namespace stillwell::detail
