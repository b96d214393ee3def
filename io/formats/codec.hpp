#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/data/convert.hpp"
#include "io/decode/text_input.hpp"
#include "state/job/read_context.hpp"
#include "stillwell/io/files.hpp"

// The parser and writer interfaces of a text format. Neither depends on files or positions.

namespace stillwell::detail {

inline constexpr std::string_view kNotUtf8 =
    "is not text in UTF-8. Give the file's --encoding, such as windows-1252 or utf-16le";

/// Records that a field occurred in a row.
struct FieldOccurrence {
  std::size_t row = 0;
  std::string field;
};

/// The cells of a group of rows, stored by column.
struct CellTable {
  /// One vector per column, sized to the row capacity, or empty if the column is not read.
  std::vector<std::vector<std::string_view>> texts;
  /// Parallel to `texts`, for formats with typed cells.
  std::vector<std::vector<CellKind>> kinds;
  /// Parallel to `texts`, for the columns that are read as numbers or times. See `Column`.
  std::vector<std::vector<double>> numbers;
  std::vector<std::vector<Time>> times;
  /// Owns the text of cells that had to be unescaped, and so cannot point into the input.
  std::deque<std::string> unescaped;
  /// Field occurrences that affect the parser's warnings, in row order.
  std::vector<FieldOccurrence> occurrences;
};

struct ParsedRow {
  /// The row's text, without the line end.
  std::string_view raw;
  /// The row's size in the input, including the line end.
  std::size_t bytes = 0;
  std::int64_t lines = 1;
  /// Why the row is malformed, or empty.
  std::string fault{};
  /// Whether to skip the row like an empty line.
  bool is_blank = false;
};

class RowParser {
 public:
  virtual ~RowParser() = default;

  /// Called once, before `parse`.
  virtual void prepare(const std::vector<std::string>& /*columns*/, const ReadContext& /*context*/,
                       CellTable& /*table*/) {}
  /// Returns a prepared copy for use by another thread.
  [[nodiscard]] virtual std::unique_ptr<RowParser> clone() const = 0;
  /// Parses the first row of `input` into `table`, whose rows are filled in order from 0. Returns
  /// nullopt if the row is incomplete. Text after a complete row never changes the result.
  virtual std::optional<ParsedRow> parse(const Pending& input, CellTable& table,
                                         std::size_t row) = 0;
  /// Parses the leading rows that are single, complete and regular lines, as `parse` would but
  /// faster. Appends each one's text to `raw`, whose size is the next row of `table`, up to `most`.
  virtual void parse_regular(std::string_view /*text*/, CellTable& /*table*/,
                             std::vector<std::string_view>& /*raw*/, std::size_t /*most*/) {}
  /// Called when the row of `occurrence`, which a clone parsed, has been consumed.
  virtual void note(const FieldOccurrence& /*occurrence*/) {}
  [[nodiscard]] virtual std::vector<std::string> warnings() const { return {}; }
};

/// Formats output rows. Thread-safe.
class RowWriter {
 public:
  virtual ~RowWriter() = default;

  /// The file header. These rows cannot be appended to a file with a different header.
  [[nodiscard]] virtual std::string header() const = 0;
  /// As `Sink::copies`.
  [[nodiscard]] virtual bool copies(std::span<const std::string> columns) const = 0;
  virtual void write(Buffer& out, const Output& output) const = 0;
};

std::unique_ptr<RowParser> jsonl_parser();
/// Infers `columns` from the first lines, then rewinds the input. Returns null if a growing file
/// has no complete line yet.
std::unique_ptr<RowParser> jsonl_parser(TextInput& input, const ReadContext& context,
                                        std::vector<std::string>& columns);
/// Adds to `columns` the fields in `sample` (whose lines must be padded), the fields that the
/// caller fills in, and the fields that the job reads.
std::unique_ptr<RowParser> jsonl_parser(std::span<const std::string_view> sample,
                                        std::span<const std::string> filled,
                                        const ReadContext& context,
                                        std::vector<std::string>& columns);
std::unique_ptr<RowWriter> jsonl_writer(const Layout& layout);

/// Whether a source has declared a column as timestamps without a zone.
bool is_zoneless(const DataType& type);
/// Makes a writer spell 32-bit floats with their own digits, and times that have no zone without
/// one. Returns `writer` itself if the layout has no such column.
std::unique_ptr<RowWriter> with_exact_types(std::unique_ptr<RowWriter> writer,
                                            const Layout& layout);

std::string_view format_name(Format format);
/// Detects the format from the first character. Returns nullopt if a growing file has none yet.
std::optional<Format> format_by_content(TextInput& input);
std::unique_ptr<RowWriter> make_writer(Format format, bool guards_formulas, const Layout& layout);

}  // namespace stillwell::detail
