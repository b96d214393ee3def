// Detects the rows of units that data loggers write below the header. To avoid skipping a bad first
// data row, a row of units must differ from the data in more than one way.

#include <algorithm>
#include <set>

#include "io/formats/columns.hpp"
#include "io/formats/csv.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail {
namespace {

using Cells = std::vector<std::string>;

bool is_label(const std::string& cell, const HeaderHints& hints) {
  return !parse_number(cell) && !is_gap_placeholder(cell) &&
         std::ranges::count(hints.missing, cell) == 0;
}

/// Whether the cell looks like a number, a date or a time.
bool is_measurement(const std::string& cell) {
  const auto is_numeral = [](char c) { return c >= '0' && c <= '9'; };
  const std::string_view text =
      trim(cell.starts_with('-') ? std::string_view{cell}.substr(1) : cell);
  return (!text.empty() && is_numeral(text.front())) ||
         std::ranges::count_if(text, is_numeral) >= 6 ||
         !is_missing(parse_number(cell).value_or(kMissing));
}

/// Whether the row has text in a column where the job needs a number or a time.
bool has_wrong_type(const Cells& row, const CsvHeader& header, const HeaderHints& hints) {
  for (std::size_t i = 0; i < row.size(); ++i) {
    const auto is_here = [&](const auto& name) {
      return normalised_name(name) == normalised_name(header.names[i]);
    };
    if (is_label(row[i], hints) && std::ranges::any_of(hints.typed, is_here)) return true;
  }
  return false;
}

bool are_units(const Cells& row, const Cells& data, const HeaderHints& hints) {
  std::set<std::string> labels;
  bool is_marked = row.front().empty() || row.front().starts_with('#');
  for (std::size_t i = 0; i < std::min(row.size(), data.size()); ++i) {
    const bool is_bracketed = row[i].size() > 2 && (row[i][0] == '[' || row[i][0] == '(');
    if (!is_measurement(data[i])) {
      // A text column, such as a key, has no unit.
      if (is_label(data[i], hints) && is_label(row[i], hints) && !is_bracketed &&
          row[i][0] != '#') {
        return false;
      }
      continue;
    }
    if (is_bracketed && !is_label(row[i].substr(1, row[i].size() - 2), hints) &&
        row[i].size() > 3) {
      continue;  // As in (null).
    }
    const bool is_time =
        !parse_number(data[i]) && data[i].find_first_of("-/:", 1) != std::string::npos;
    is_marked |= is_time || is_bracketed;
    if (is_label(row[i], hints)) labels.insert(row[i]);
  }
  return labels.size() >= (is_marked ? 1 : 2);
}

}  // namespace

std::optional<std::string> skip_units(Pending& text, std::int64_t& lines, const CsvHeader& header,
                                      const HeaderHints& hints) {
  constexpr std::size_t kMaxUnitRows = 3;
  Pending rest = text;
  std::int64_t passed = 0;
  std::vector<Cells> rows;
  std::string first;
  bool is_wrong = false;
  for (Cells cells; rows.size() <= kMaxUnitRows; rows.push_back(cells)) {
    const auto row =
        rest.skip_blank_lines(passed) ? split_row(rest, header.style, cells) : std::nullopt;
    if (!row) return is_wrong && !rest.ended ? std::nullopt : std::optional<std::string>{""};
    if (std::ranges::any_of(cells, is_measurement)) {
      const auto differs = [&](const Cells& it) { return are_units(it, cells, hints); };
      if (!is_wrong || std::ranges::none_of(rows, differs)) break;
      text = rest;
      lines += passed;
      return first;
    }
    if (!row->fault.empty() || cells.size() > header.names.size() + 1) break;
    cells.resize(header.names.size());
    is_wrong |= has_wrong_type(cells, header, hints);
    if (rows.empty()) first = row->raw;
    rest.text.remove_prefix(row->bytes);
    passed += row->lines;
  }
  return "";
}

}  // namespace stillwell::detail
