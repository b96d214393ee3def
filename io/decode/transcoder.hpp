#pragma once

#include <chrono>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/os/file.hpp"

namespace stillwell::detail {

/// Decodes a file into UTF-8 with LF line ends. The first bytes determine which steps apply: gzip
/// or zstd decompression, conversion of the encoding, and replacement of lone CRs.
class Transcoder {
 public:
  /// `file` must outlive this object. Throws `UsageError` for an encoding unknown to iconv.
  Transcoder(const File& file, std::string encoding);
  Transcoder(const Transcoder&) = delete;
  Transcoder& operator=(const Transcoder&) = delete;
  ~Transcoder();

  struct ReadMode {
    /// How long to wait for input. A regular file needs no wait.
    std::optional<std::chrono::milliseconds> timeout;
    /// Whether the file may still grow, so that EOF does not end the input.
    bool growing = false;
  };

  /// Returns the bytes written, or 0 if none are available. Undecodable input throws `InputError`
  /// (with a reason but no location), after all the text before it has been returned.
  std::size_t read(std::span<char> into, const ReadMode& mode);
  [[nodiscard]] bool ended() const;
  /// Whether the text differs from the file's bytes, so that their offsets do not correspond.
  [[nodiscard]] bool is_transcoded() const;
  /// Whether bytes are being buffered until their format can be detected.
  [[nodiscard]] bool is_detecting_format() const;
  /// The number of bytes read from the file.
  [[nodiscard]] std::uint64_t offset() const { return offset_; }

  void rewind();
  /// Seeks to `offset` in a file that is known to need no conversion.
  void jump(std::uint64_t offset);

 private:
  struct Step;

  std::size_t read_through(std::size_t steps, std::span<char> into, const ReadMode& mode);
  [[nodiscard]] bool has_ended(std::size_t steps) const;

  const File* file_;
  std::string encoding_;
  std::vector<Step> steps_;
  std::uint64_t offset_ = 0;
  bool file_ended_ = false;
};

}  // namespace stillwell::detail
