#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "io/decode/prefix.hpp"
#include "io/decode/transcoder.hpp"
#include "stillwell/core/buffer.hpp"

namespace stillwell::detail {

/// Text that starts a line. `TextInput::kPadding` line feeds follow it.
struct Pending {
  std::string_view text;
  /// Whether the input ends with it.
  bool ended = false;

  /// Drops lines of nothing but spaces, and adds them to `lines`. True if a row starts next.
  bool skip_blank_lines(std::int64_t& lines) {
    for (std::size_t i = 0; i < text.size();) {
      const char c = text[i++];
      if (c == '\n') {
        text.remove_prefix(std::exchange(i, 0));
        ++lines;
      } else if (c != ' ' && c != '\r') {
        return true;
      }
    }
    return false;
  }
};

/// A file or pipe, read a block at a time, with a count of its lines. It never joins bytes from
/// before and after a file was cut or rewritten. Its places and prefixes are those of the text.
class TextInput {
 public:
  /// This many line feeds follow `pending`, so a parser may read past its end.
  static constexpr std::size_t kPadding = 64;

  struct Place {
    std::uint64_t offset = 0;
    std::int64_t line = 1;
  };

  TextInput(const std::string& path, std::string encoding);

  /// What was read and not yet consumed. It moves at the next read or `seek`.
  [[nodiscard]] std::string_view pending() const { return buffer_.view().substr(start_); }
  /// Whether nothing follows `pending`.
  [[nodiscard]] bool ended() const { return ended_; }
  [[nodiscard]] Pending rest() const { return {pending(), ended_}; }
  [[nodiscard]] Place place() const { return place_; }

  void consume(std::size_t bytes, std::int64_t lines) {
    start_ += bytes;
    place_.offset += bytes;
    place_.line += lines;
  }
  void consume_to(Place place) { consume(place.offset - place_.offset, place.line - place_.line); }

  /// Whether the text that was consumed ends inside a line.
  [[nodiscard]] bool is_in_line() const { return start_ > 0 && buffer_.view()[start_ - 1] != '\n'; }
  /// Goes back to the start of that line, or a few thousand bytes, and returns what it went over.
  std::string reopen_line();

  /// Consumes a byte order mark at the start of the input.
  void skip_mark();
  /// Consumes lines of nothing but spaces, and a byte order mark. True if a row starts next.
  bool skip_blank_lines();

  /// Reads more, or finds the end. False if nothing came in time, if a growing file has no more
  /// for now, or if the file is `cut`. Throws `InputError` if the row that is pending is too long,
  /// or if the next bytes are no text.
  bool fill(std::chrono::milliseconds timeout = std::chrono::milliseconds{-1});
  /// The same, but it throws for neither. `prefix` still serves the last `behind` consumed bytes.
  bool read_block(std::chrono::milliseconds timeout, std::size_t behind);
  /// Throws `InputError` if what is pending is too long for the one row that it is taken to be.
  void check_row_length() const;
  /// Only if it is `replayable`. Each stops short if the text does. `seek` is for a file that is
  /// known not to be coded, and `replay` reads any from its start.
  void seek(Place place);
  void replay(Place place);

  [[nodiscard]] bool is_coded() const { return text_.is_coded(); }
  [[nodiscard]] bool is_in_doubt() const { return text_.is_in_doubt(); }
  /// How much of the file has been read, and about how much of it has been consumed.
  [[nodiscard]] std::uint64_t file_seen() const { return text_.offset(); }
  [[nodiscard]] std::uint64_t file_done() const { return is_coded() ? file_seen() : place_.offset; }
  /// At most `length` of the file's own first few thousand bytes, as they were read.
  [[nodiscard]] Prefix file_head(std::uint64_t length) const;

  /// Whether the file may yet grow, so that its end does not end its last row. A pipe cannot.
  [[nodiscard]] bool growing() const { return growing_; }
  void set_growing(bool growing) { growing_ = growing && replayable_; }

  /// The first `length` bytes, as they were read. They must end among the file's first few
  /// thousand, or in what was consumed since the last read or `seek`.
  [[nodiscard]] Prefix prefix(std::uint64_t length) const;
  /// Whether the file still has the first and the latest bytes that were read.
  [[nodiscard]] bool intact() const;
  /// Whether a read found that it was not `intact`. It then reads no more.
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
  Transcoder text_;
  /// The first bytes of the file, and if it is coded, of its text.
  std::string head_;
  std::string text_head_;
  /// Why the text ends early, if it does.
  std::string failure_;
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
