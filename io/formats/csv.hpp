#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/formats/codec.hpp"

// CSV as in RFC 4180, with any delimiter. A quote inside an unquoted cell is an ordinary character.

namespace stillwell::detail {

/// Special delimiter value: cells are separated by runs of spaces and tabs.
inline constexpr char kWhitespace = '\n';

/// `Presumed` is `Standard`, but rejects a multi-line row whose lines look like separate rows.
enum class Quoting : std::uint8_t { Presumed, Standard, None };

struct CsvStyle {
  char delimiter = ',';
  /// Whether to trim the spaces around each cell.
  bool padded = false;
  /// Whether a row of nothing but delimiters counts as a blank line.
  bool skips_empty = false;
  Quoting quoting = Quoting::Presumed;
};

std::unique_ptr<RowParser> csv_parser(const CsvStyle& style);

/// Splits the next row into at most `kMaxColumns + 1` cells. Returns nullopt if it is incomplete.
std::optional<ParsedRow> split_row(const Pending& input, const CsvStyle& style,
                                   std::vector<std::string>& cells);

struct CsvHeader {
  std::vector<std::string> names{};
  CsvStyle style{};
  /// The first title line skipped above the header, if any.
  std::string title{};
  /// The first row of units skipped below the header, if any.
  std::string units{};
  bool has_quotes = false;
};

struct HeaderHints {
  /// The columns that the job reads.
  std::vector<std::string> wanted;
  /// The `wanted` columns that must hold numbers or times.
  std::vector<std::string> typed;
  /// Candidate delimiters, most likely first.
  std::string delimiters;
  /// The previous file's header, used if this file starts with a data row.
  CsvHeader inherited;
  Quoting quoting = Quoting::Presumed;
  std::vector<std::string> column_names;
  std::vector<std::string> missing;
};

/// Skips leading rows of units and returns the first, or "". nullopt means more text is needed.
std::optional<std::string> skip_units(Pending& text, std::int64_t& lines, const CsvHeader& header,
                                      const HeaderHints& hints);

/// Consumes the input up to the first data row. Returns nullopt if there is no header yet.
std::optional<CsvHeader> find_header(TextInput& input, const HeaderHints& hints);

}  // namespace stillwell::detail
