#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/formats/codec.hpp"

// CSV as in RFC 4180, with any delimiter. A quote inside an unquoted cell is an ordinary character.

namespace stillwell::detail {

/// In place of a delimiter: cells are parted by runs of spaces and tabs.
inline constexpr char kWhitespace = '\n';

/// `Presumed` is `Standard`, except that a row is bad if its lines could as well be rows of their
/// own.
enum class Quoting : std::uint8_t { Presumed, Standard, None };

struct CsvStyle {
  char delimiter = ',';
  /// Whether the spaces around a cell are no part of it.
  bool padded = false;
  /// Whether a row of nothing but delimiters counts as a blank line.
  bool skips_empty = false;
  Quoting quoting = Quoting::Presumed;
};

std::unique_ptr<RowParser> csv_parser(const CsvStyle& style);

/// The cells of the next row, up to one more than `kMaxColumns`. Nothing if it is not whole.
std::optional<ParsedRow> split_row(const Pending& input, const CsvStyle& style,
                                   std::vector<std::string>& cells);

struct CsvHeader {
  std::vector<std::string> names{};
  CsvStyle style{};
  /// The first of the lines above it that were passed over, if any were.
  std::string title{};
  /// The first of the rows of units below it that were passed over, if any were.
  std::string units{};
  /// Whether a name was in quotes.
  bool has_quotes = false;
};

struct HeaderHints {
  /// The columns that the job reads.
  std::vector<std::string> wanted;
  /// Those of them that must have numbers or times.
  std::vector<std::string> typed;
  /// Those that it may have, the likeliest first.
  std::string delimiters;
  /// That of the file which this one follows. It stands if the first line is a row instead.
  CsvHeader inherited;
  Quoting quoting = Quoting::Presumed;
  /// As in `Dialect`.
  std::vector<std::string> column_names;
  std::vector<std::string> missing;
};

/// Passes over the rows of units at the start of the text, and returns the first of them. Nothing
/// if more text is needed to tell.
std::optional<std::string> skip_units(Pending& text, std::int64_t& lines, const CsvHeader& header,
                                      const HeaderHints& hints);

/// Leaves the input at the first row. Nothing if there is no header, or none yet.
std::optional<CsvHeader> find_header(TextInput& input, const HeaderHints& hints);

}  // namespace stillwell::detail
