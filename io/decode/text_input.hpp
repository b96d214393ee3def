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

/// Unconsumed text, starting at a line boundary and followed by `TextInput::kPadding` line feeds.
struct Pending {
  std::string_view text;
  /// Whether this text reaches the end of the input.
  bool ended = false;

  /// Skips blank lines and adds their count to `lines`. Returns true if a row starts next.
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

/// Buffered reader of a file or pipe that counts lines. It never mixes bytes from before and after
/// a truncation or rewrite. Offsets and prefixes refer to the decoded text.
class TextInput {
 public:
  /// This many line feeds follow `pending`, so a parser may read past its end.
  static constexpr std::size_t kPadding = 64;

  struct Place {
    std::uint64_t offset = 0;
    std::int64_t line = 1;
  };

  TextInput(const std::string& path, std::string encoding);

  /// Text that has been read but not consumed. Invalidated by the next read or `seek`.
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

  [[nodiscard]] bool is_mid_line() const {
    return start_ > 0 && buffer_.view()[start_ - 1] != '\n';
  }
  /// Rewinds to the start of the line (at most a few thousand bytes) and returns the rewound text.
  std::string reopen_line();

  void skip_bom();
  /// Consumes blank lines and a byte order mark. Returns true if a row starts next.
  bool skip_blank_lines();

  /// Reads another block or detects the end of input. Returns false on timeout, if a growing file
  /// has no new data, or if the file is `cut`. Throws `InputError` if the pending row is too long
  /// or the next bytes cannot be decoded.
  bool fill(std::chrono::milliseconds timeout = std::chrono::milliseconds{-1});
  /// Like `fill`, without those two errors. Keeps the last `behind` consumed bytes for `prefix`.
  bool read_block(std::chrono::milliseconds timeout, std::size_t behind);
  /// Throws `InputError` if the pending text, assumed to be one row, exceeds the row limit.
  void check_row_length() const;
  /// Both require `replayable` and stop early at the end of the text. `seek` is for files known not
  /// to be transcoded; `replay` works for any file by reading from its start.
  void seek(Place place);
  void replay(Place place);

  [[nodiscard]] bool is_transcoded() const { return text_.is_transcoded(); }
  [[nodiscard]] bool is_detecting_format() const { return text_.is_detecting_format(); }
  /// The number of file bytes read, and the approximate number consumed.
  [[nodiscard]] std::uint64_t file_bytes_read() const { return text_.offset(); }
  [[nodiscard]] std::uint64_t file_bytes_consumed() const {
    return is_transcoded() ? file_bytes_read() : place_.offset;
  }
  /// Up to `length` (at most `kFingerprintBytes`) of the file's first raw bytes, as they were read.
  [[nodiscard]] Prefix file_head(std::uint64_t length) const;

  /// Whether the file may still grow, so that EOF does not end its last row. False for a pipe.
  [[nodiscard]] bool growing() const { return growing_; }
  void set_growing(bool growing) { growing_ = growing && replayable_; }

  /// The first `length` bytes of text, as they were read. They must end within the first
  /// `kFingerprintBytes`, or in text consumed since the last read or `seek`.
  [[nodiscard]] Prefix prefix(std::uint64_t length) const;
  /// Whether the file still has the first and the latest bytes that were read.
  [[nodiscard]] bool intact() const;
  /// Whether a read found the file truncated or rewritten (not `intact`). Reading then stops.
  [[nodiscard]] bool cut() const { return cut_; }

  [[nodiscard]] bool replayable() const { return replayable_; }
  [[nodiscard]] const File& file() const { return file_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::uint64_t bytes_read() const { return bytes_read_; }

  /// Throws an `InputError` with the file name and the current line number.
  [[noreturn]] void fail(std::string_view reason) const;

 private:
  static constexpr std::string_view kUtf8Bom = "\xEF\xBB\xBF";

  std::string name_;
  File file_;
  bool replayable_;
  Transcoder text_;
  /// The first bytes of the file and, if it is transcoded, of the decoded text.
  std::string head_;
  std::string text_head_;
  /// The decoding error that ended the text early, if any.
  std::string failure_;
  /// Holds `pending`, preceded by enough consumed bytes for a fingerprint.
  Buffer buffer_;
  std::size_t start_ = 0;
  Place place_;
  bool ended_ = false;
  bool growing_ = false;
  bool cut_ = false;
  std::uint64_t bytes_read_ = 0;
};

}  // namespace stillwell::detail
