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

enum class Format : std::uint8_t { Csv, Tsv, Jsonl };

namespace detail {

/// Reads `csv`, `tsv` or `jsonl`, and throws `UsageError` for anything else.
Format parse_format(std::string_view name);

/// The longest row that a source reads. It bounds memory where a quote is never closed.
inline constexpr std::size_t kMaxRowBytes = std::size_t{16} << 20;

inline constexpr std::size_t kMaxColumns = 100'000;

}  // namespace detail

/// How an input is written. What is not given is detected, and both are kept in the commit.
struct Dialect {
  /// Any name that iconv knows, such as `shift_jis`.
  std::string encoding{};
  /// One character, `tab`, or `whitespace` for runs of spaces and tabs.
  std::string delimiter{};
  /// A point or a comma.
  std::string decimal{};
  /// Further spellings of a missing value.
  std::vector<std::string> missing{};
  /// `standard`, or `none` if a quote is a character like any other.
  std::string quoting{};
  /// For a file that has no header.
  std::vector<std::string> column_names{};

  bool operator==(const Dialect&) const = default;
};

struct SourceOptions {
  /// Unless given, it follows the path's ending, or else whether the input starts with `{`.
  std::optional<Format> format{};
  /// Read a known path that now has other bytes from its start, instead of refusing it.
  bool new_input = false;
  /// More will come: an unfinished last line waits for it, and a rotated file is looked for.
  bool keep_open = false;
  /// Wait for more instead of ending. It implies `keep_open`.
  bool follow = false;
  Dialect dialect{};
};

struct SinkOptions {
  /// Unless given, it follows the path's ending, or else is CSV.
  std::optional<Format> format{};
  /// Replace a file that is not as the pipeline's state left it, instead of refusing it.
  bool overwrite = false;
  /// In CSV and TSV, put an apostrophe before a text that a spreadsheet would run as a formula.
  bool guard_formulas = false;
};

/// Reads a file, or the files of a folder or a glob in natural order of name. A regular file goes
/// on from its committed position, also after it was renamed or has grown. Anything else, such as a
/// pipe, cannot be replayed. Throws `IoError` if there is no such file or no match, unless it is to
/// follow.
std::unique_ptr<Source> file_source(const std::string& path, const SourceOptions& options = {});

/// Merges sources by the job's time column, with ties going to the earlier source, or reads them in
/// turn if there is none. Its columns are theirs united, as text, and absent cells are null. A
/// source that is waiting holds up the others, for at most the job's `idle_timeout`. Each keeps its
/// own position. A run throws `UsageError` if two of them read one file.
std::unique_ptr<Source> merged_source(std::vector<std::unique_ptr<Source>> sources);

/// A regular file gets each row exactly once. Anything else gets it at least once.
std::unique_ptr<Sink> file_sink(const std::string& path, const SinkOptions& options = {});

/// A sink for a pipeline's rejects: a file, or a Kafka URL. It always guards formulas.
std::unique_ptr<Sink> rejects_sink(const std::string& path, const SinkOptions& options = {});

struct FileRunOptions {
  SourceOptions source{};
  SinkOptions sink{};
  RunOptions run{};
};

/// An input that is a path, or a source of the caller's own; and an output that is one or the
/// other.
using InputEnd = std::variant<std::string, std::unique_ptr<Source>>;
using OutputEnd = std::variant<std::string, Sink*>;

/// `run_files`, where some of the ends are not files.
void run_ends(Pipeline& pipeline, std::vector<InputEnd> inputs, const OutputEnd& output,
              FileRunOptions options = {});

/// Runs a pipeline from files, folders or globs, merged, to one file. An output whose ending says
/// nothing gets the first input's format, and a pipeline without a store overwrites it. `follow` or
/// either `keep_open` keeps both the source and the run open. A folder or glob leaves out the
/// output and the rejects. Throws `UsageError` if two of the inputs, the output and the rejects are
/// one file.
void run_files(Pipeline& pipeline, const std::vector<std::string>& inputs,
               const std::string& output, FileRunOptions options = {});
/// Without this, a braced list of two paths would also fit `std::string`, as two iterators.
void run_files(Pipeline& pipeline, std::initializer_list<std::string> inputs,
               const std::string& output, FileRunOptions options = {});
void run_files(Pipeline& pipeline, const std::string& input, const std::string& output,
               FileRunOptions options = {});

}  // namespace stillwell
