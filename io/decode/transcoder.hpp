#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/os/file.hpp"

namespace stillwell::detail {

/// Turns a file's bytes into UTF-8 whose lines end in line feeds. It unpacks gzip and zstd,
/// recodes, and mends lone carriage returns, each only if the first bytes call for it.
class Transcoder {
 public:
  /// The file must outlive it. Throws `UsageError` for an encoding that iconv does not know.
  Transcoder(const File& file, std::string encoding);
  Transcoder(const Transcoder&) = delete;
  Transcoder& operator=(const Transcoder&) = delete;
  ~Transcoder();

  struct Manner {
    /// How long to wait for input. A regular file needs no wait.
    std::optional<std::chrono::milliseconds> timeout;
    /// Whether the file's end is only its end for now.
    bool growing = false;
  };

  /// 0 if there is no more, for now or for good. Throws `InputError`, with only the reason, for
  /// bytes that cannot be read; all the text before them has been given by then.
  std::size_t read(std::span<char> into, const Manner& manner);
  [[nodiscard]] bool ended() const;
  /// Whether the text differs from the file's bytes, so that a place in one is none in the other.
  [[nodiscard]] bool is_coded() const;
  /// Whether it holds bytes back until it can tell how to read them.
  [[nodiscard]] bool is_in_doubt() const;
  /// How far into the file it has read.
  [[nodiscard]] std::uint64_t offset() const { return offset_; }

  /// Starts again at the file's first byte.
  void rewind();
  /// Goes on from a place in a file that is known to need no step.
  void jump(std::uint64_t offset);

 private:
  struct Step;

  std::size_t read_through(std::size_t steps, std::span<char> into, const Manner& manner);
  [[nodiscard]] bool has_ended(std::size_t steps) const;

  const File* file_;
  std::string encoding_;
  std::vector<Step> steps_;
  std::uint64_t offset_ = 0;
  bool file_ended_ = false;
};

}  // namespace stillwell::detail
