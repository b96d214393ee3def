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

// What a text format must provide: a parser and a writer. Neither knows of files or positions.

namespace stillwell::detail {

inline constexpr std::string_view kNotUtf8 =
    "is not text in UTF-8. Give the file's --encoding, such as windows-1252 or utf-16le";

/// A row in which a field shows up.
struct Sighting {
  std::size_t row = 0;
  std::string field;
};

/// The cells of some rows, a column at a time.
struct CellTable {
  /// For each column, a cell for each row that it has room for; or none if nobody reads it.
  std::vector<std::vector<std::string_view>> texts;
  /// The same, where the format has kinds.
  std::vector<std::vector<CellKind>> kinds;
  /// Holds the cells that do not stand in the input as they are.
  std::deque<std::string> unescaped;
  /// What bears on the parser's warnings, in the order of the rows.
  std::vector<Sighting> sightings;
};

struct ParsedRow {
  /// Without its line end.
  std::string_view raw;
  /// What it takes up in the input, with its line end.
  std::size_t bytes = 0;
  std::int64_t lines = 1;
  /// Why it is malformed, or empty.
  std::string fault{};
  /// Whether it is to be passed over, as an empty line is.
  bool is_blank = false;
};

class RowParser {
 public:
  virtual ~RowParser() = default;

  /// Called once, before `parse`.
  virtual void prepare(const std::vector<std::string>& columns, const ReadContext& context,
                       CellTable& table) = 0;
  /// A prepared parser like this one, which another thread may use.
  [[nodiscard]] virtual std::unique_ptr<RowParser> clone() const = 0;
  /// Puts the first row in the table, whose rows are filled in order from 0. Nothing if it is not
  /// whole. More text after a whole row would not change the result.
  virtual std::optional<ParsedRow> parse(const Pending& input, CellTable& table,
                                         std::size_t row) = 0;
  /// The row of this sighting, which a clone made, has been taken.
  virtual void note(const Sighting& /*sighting*/) {}
  [[nodiscard]] virtual std::vector<std::string> warnings() const { return {}; }
};

/// Several threads may use one at once.
class RowWriter {
 public:
  virtual ~RowWriter() = default;

  /// What a file starts with. One that starts otherwise cannot take these rows.
  [[nodiscard]] virtual std::string header() const = 0;
  /// As `Sink::copies`.
  [[nodiscard]] virtual bool copies(std::span<const std::string> columns) const = 0;
  virtual void write(Buffer& out, const Output& output) const = 0;
};

std::unique_ptr<RowParser> jsonl_parser();
/// One that has found the fields of the first lines, and left the input at its start. Null if a
/// growing file has no whole line yet.
std::unique_ptr<RowParser> jsonl_parser(TextInput& input, const ReadContext& context,
                                        std::vector<std::string>& columns);
/// One that adds to `columns` the fields of a padded sample, those that the
/// caller will fill in, and those that the job reads.
std::unique_ptr<RowParser> jsonl_parser(std::span<const std::string_view> sample,
                                        std::span<const std::string> filled,
                                        const ReadContext& context,
                                        std::vector<std::string>& columns);
std::unique_ptr<RowWriter> csv_writer(char delimiter, bool guards_formulas, const Layout& layout);
std::unique_ptr<RowWriter> jsonl_writer(const Layout& layout);

std::string_view format_name(Format format);
/// The format that the input's first character suggests. Nothing if a growing file has none yet.
std::optional<Format> format_by_content(TextInput& input);
std::unique_ptr<RowWriter> make_writer(Format format, bool guards_formulas, const Layout& layout);

}  // namespace stillwell::detail
