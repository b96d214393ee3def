#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "stillwell/state/pipeline.hpp"

// Files as sources and sinks. The path `-` means standard input or output.

namespace stillwell {

enum class Format : std::uint8_t { Csv, Tsv, Jsonl };

/// Reads `csv`, `tsv` or `jsonl`, and throws `UsageError` for anything else.
Format parse_format(std::string_view name);

/// The longest row that a source reads. It bounds memory where a quote is never closed.
inline constexpr std::size_t kMaxRowBytes = std::size_t{16} << 20;

struct SourceOptions {
  /// Unless given, it follows the path's ending, or else whether the input starts with `{`.
  std::optional<Format> format{};
  /// Read a known path that now has other bytes from its start, instead of refusing it.
  bool new_input = false;
};

struct SinkOptions {
  /// Unless given, it follows the path's ending, or else is CSV.
  std::optional<Format> format{};
  /// Replace a file that is not as the pipeline's state left it, instead of refusing it.
  bool overwrite = false;
};

/// A regular file goes on from its committed position, also after it was renamed or has grown.
/// Anything else, such as a pipe, cannot be replayed.
std::unique_ptr<Source> file_source(const std::string& path, const SourceOptions& options = {});

/// A regular file gets each row exactly once. Anything else gets it at least once.
std::unique_ptr<Sink> file_sink(const std::string& path, const SinkOptions& options = {});

/// A file sink for a pipeline's rejects.
std::unique_ptr<Sink> rejects_sink(const std::string& path, const SinkOptions& options = {});

struct FileRunOptions {
  SourceOptions source{};
  SinkOptions sink{};
  RunOptions run{};
};

/// Runs a pipeline from one file to another. An output whose ending says nothing gets the input's
/// format, and a pipeline without a store overwrites it. Throws `UsageError` if two of the input,
/// the output and the rejects are one file.
void run_files(Pipeline& pipeline, const std::string& input, const std::string& output,
               FileRunOptions options = {});

}  // namespace stillwell
