#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "stillwell/state/pipeline.hpp"

// Files as sources and sinks. The path `-` means standard input or output.

namespace stillwell {

enum class Format : std::uint8_t { Csv, Tsv, Jsonl, Parquet, Arrow };

namespace detail {

/// Parses `csv`, `tsv`, `jsonl`, `parquet` or `arrow`. Throws `UsageError` for anything else.
Format parse_format(std::string_view name);

constexpr bool is_columnar(Format format) {
  return format == Format::Parquet || format == Format::Arrow;
}

/// The longest row that a source reads. The limit bounds memory if a quote is never closed.
inline constexpr std::size_t kMaxRowBytes = std::size_t{16} << 20;

inline constexpr std::size_t kMaxColumns = 100'000;

}  // namespace detail

/// The dialect of an input. Empty members are detected. Given and detected values are both
/// committed.
struct Dialect {
  /// Any name that iconv knows, such as `shift_jis`.
  std::string encoding{};
  /// One character, `tab`, or `whitespace` for runs of spaces and tabs.
  std::string delimiter{};
  /// A point or a comma.
  std::string decimal{};
  /// Additional strings that mean a missing value.
  std::vector<std::string> missing{};
  /// `standard`, or `none` if a quote is a character like any other.
  std::string quoting{};
  /// The column names of a file that has no header.
  std::vector<std::string> column_names{};

  bool operator==(const Dialect&) const = default;
};

struct SourceOptions {
  /// By default, inferred from the file extension, or else from the first bytes.
  std::optional<Format> format{};
  /// If a previously read file now has different contents, read it from the start instead of
  /// failing.
  bool new_input = false;
  /// Expect more input: leave an unfinished last line unread, and look for a rotated file.
  bool keep_open = false;
  /// Wait for more input at the end of the file. Implies `keep_open`.
  bool follow = false;
  Dialect dialect{};
};

struct SinkOptions {
  /// By default, inferred from the file extension, or else CSV.
  std::optional<Format> format{};
  /// If the file does not match the committed position, replace it instead of failing.
  bool overwrite = false;
  /// In CSV and TSV, put an apostrophe before text that a spreadsheet would run as a formula.
  bool guard_formulas = false;
  /// The sink will only be opened, to check it, and so must not even create its destination.
  bool is_dry_run = false;
};

/// Returns a source for a file, a folder, a glob, or a URL whose scheme has a registered connector.
/// Several files are read in natural order of name. A regular file resumes from its committed
/// position, even if it was renamed or has grown. Other files, such as pipes, cannot be replayed.
/// Throws `IoError` if no file matches, unless `options.follow` is set.
std::unique_ptr<Source> file_source(const std::string& path, const SourceOptions& options = {});

/// Merges sources by the job's time column, with ties going to the earlier source. Without a time
/// column, it reads them in turn. The columns are the union of the sources' columns, as text, and
/// absent cells are null. A source that is waiting for input blocks the others, for at most the
/// job's `idle_timeout`. Each source keeps its own position. A run throws `UsageError` if two
/// sources read the same file.
std::unique_ptr<Source> merged_source(std::vector<std::unique_ptr<Source>> sources);

/// Returns a sink for a file, a folder of parts, or a URL whose scheme has a registered connector.
/// Delivery is exactly-once for a regular file or a folder, and at-least-once for other files, such
/// as pipes. A folder's path ends in a slash, and may have settings: `archive/?roll_size=64MB`.
std::unique_ptr<Sink> file_sink(const std::string& path, const SinkOptions& options = {});

/// Like `file_sink`, for a pipeline's rejects. `guard_formulas` is always on.
std::unique_ptr<Sink> rejects_sink(const std::string& path, const SinkOptions& options = {});

struct FileRunOptions {
  SourceOptions source{};
  SinkOptions sink{};
  RunOptions run{};
};

/// An input or an output: either a path or URL, or the caller's own source or sink.
using InputEnd = std::variant<std::string, std::unique_ptr<Source>>;
using OutputEnd = std::variant<std::string, Sink*>;

/// Like `run_files`, but also accepts the caller's own sources and sink.
void run_ends(Pipeline& pipeline, std::vector<InputEnd> inputs, const OutputEnd& output,
              FileRunOptions options = {});
void run_ends(Pipeline& pipeline, std::vector<InputEnd> inputs, FileRunOptions options = {});

/// Runs a pipeline from the merged inputs (files, folders, globs or URLs) to one output. If the
/// output's extension implies no format, the first input's format is used. A pipeline without a
/// store overwrites the output. Setting `follow` or either `keep_open` keeps both the source and
/// the run open. Folders and globs exclude the output and the rejects. Throws `UsageError` if any
/// two of the inputs, the output and the rejects are the same file, or if the run would write to a
/// lookup's table. `Job::destinations` is not used.
void run_files(Pipeline& pipeline, const std::vector<std::string>& inputs,
               const std::string& output, FileRunOptions options = {});
/// Without this overload, a braced list of two paths would also match `std::string`'s constructor
/// from two iterators.
void run_files(Pipeline& pipeline, std::initializer_list<std::string> inputs,
               const std::string& output, FileRunOptions options = {});
void run_files(Pipeline& pipeline, const std::string& input, const std::string& output,
               FileRunOptions options = {});

/// As above, but writes to all of `Job::destinations`, in one commit. A destination's own format
/// overrides `options.sink.format`. Throws `UsageError` if the job has no destination.
void run_files(Pipeline& pipeline, const std::vector<std::string>& inputs,
               FileRunOptions options = {});
void run_files(Pipeline& pipeline, std::initializer_list<std::string> inputs,
               FileRunOptions options = {});
void run_files(Pipeline& pipeline, const std::string& input, FileRunOptions options = {});

}  // namespace stillwell
