#include "io/formats/locale_inference.hpp"

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>

#include "core/text/written_time.hpp"
#include "state/job/time_parser.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail {
namespace {

constexpr std::array<std::string_view, 5> kNotationNames{"", ".", ",", "day first", "month first"};

/// Normalises a number with decimal mark `mark` and optional thousands separators, if it is one.
std::optional<std::string> normalised_number(std::string_view text, char mark) {
  const std::array<std::string_view, 6> group_marks{
      mark == '.' ? "," : ".", " ", "'", "\u00A0", "\u202F", "\u2019"};
  std::string normal;
  const auto skip = [&](std::string_view sign) {
    const bool is_there = text.starts_with(sign);
    if (is_there) text.remove_prefix(sign.size());
    return is_there;
  };
  const auto digits = [&] {
    const std::size_t count = std::min(text.find_first_not_of("0123456789"), text.size());
    normal += text.substr(0, count);
    text.remove_prefix(count);
    return count;
  };
  text = trim(text);
  if (skip("-") || skip("\u2212")) normal = "-";
  if (normal.empty()) skip("+");
  const bool starts_with_zero = text.starts_with('0');
  std::size_t count = digits();
  if (const auto* const group = std::ranges::find_if(group_marks, skip);
      group != group_marks.end()) {
    if (count == 0 || count > 3 || starts_with_zero) return std::nullopt;
    do {
      if (digits() != 3) return std::nullopt;
    } while (skip(*group));
  }
  if (skip({&mark, 1})) {
    normal += '.';
    count += digits();
  }
  normal += text;
  const bool is_whole = text.empty() || ((skip("e") || skip("E")) && parse_number(normal));
  return count > 0 && is_whole ? std::optional{normal} : std::nullopt;
}

/// Fast check that a number with a decimal point needs no normalisation.
bool is_plain(std::string_view text) {
  return std::ranges::none_of(text, [](char c) { return static_cast<signed char>(c) < '-'; });
}

/// Only dates that start with a weekday, or 1-2 digits and a separator, can have either order.
std::optional<WrittenTime> unordered_date(std::string_view text) {
  if (text.size() < 6 || (text[0] <= '9' && text[1] >= '0' && text[2] >= '0' && text[0] >= '0')) {
    return std::nullopt;
  }
  return read_written_time(text);
}

}  // namespace

LocaleInference::LocaleInference(Setup setup, const ReadContext& context)
    : setup_(std::move(setup)) {
  const auto add_column = [&](const std::string& name, bool has_dates) {
    const auto column = std::ranges::find(setup_.columns, name);
    if (column == setup_.columns.end()) return;
    ColumnLocale& added = columns_.emplace_back(
        ColumnLocale{name, static_cast<std::size_t>(column - setup_.columns.begin()), has_dates,
                     std::ranges::count(context.numbers, name) > 0});
    const Value& known = setup_.known[name];
    std::string notation = known.is<std::string>() ? known.as_string() : "";
    if (added.has_numbers && !setup_.dialect.decimal.empty()) notation = setup_.dialect.decimal;
    const auto index = std::ranges::find(kNotationNames, notation) - kNotationNames.begin();
    if (index < std::ssize(kNotationNames)) added.notation = static_cast<Notation>(index);
  };
  for (const std::string& name : context.values) add_column(name, false);
  if (context.time_parser != nullptr && !context.time.empty() &&
      !context.time_parser->has_format()) {
    add_column(context.time, true);
  }
}

void LocaleInference::apply(CellTable& table, std::size_t rows, std::int64_t rows_before,
                            Problems& problems) {
  rewritten_.clear();
  const std::size_t known = problems.size();
  for (ColumnLocale& column : columns_) {
    if (!column.has_dates) clear_missing(table, column.place, rows);
    normalise(column, table, rows, rows_before, problems);
  }
  if (problems.size() == known) return;
  std::ranges::sort(problems, {}, [](const Problem& it) { return std::tie(it.row, it.column); });
}

void LocaleInference::normalise(ColumnLocale& column, CellTable& table, std::size_t rows,
                                std::int64_t rows_before, Problems& problems) {
  const std::vector<CellKind>& kinds = table.kinds[column.place];
  std::vector<double>& numbers = table.numbers[column.place];
  const std::vector<Time>& times = table.times[column.place];
  for (std::size_t row = 0; row < rows; ++row) {
    std::string_view& text = table.texts[column.place][row];
    const bool is_decimal = !numbers.empty() && !is_missing(numbers[row]);
    if (is_decimal && (column.notation == Notation::Point || text.find('.') == text.npos)) {
      continue;
    }
    if (!column.has_numbers && !times.empty() && times[row] != kNoTime) continue;
    if (text.empty() || (!kinds.empty() && kinds[row] != CellKind::Plain)) continue;
    if (column.notation == Notation::Point && is_plain(text)) continue;
    if (column.notation == Notation::Unknown) {
      column.since = rows_before + static_cast<std::int64_t>(row);
    }
    const char* const written = text.data();
    const std::string_view reason = check_cell(column, text);
    if (text.data() != written && !numbers.empty()) numbers[row] = kMissing;
    if (!reason.empty()) {
      problems.push_back({row, std::string{reason}, column.name, std::string{text}});
    }
  }
}

std::string_view LocaleInference::check_cell(ColumnLocale& column, std::string_view& text) {
  const std::string_view reason = column.has_dates ? check_date(column, text) : "";
  return column.has_numbers ? check_number(column, text) : reason;
}

void LocaleInference::clear_missing(CellTable& table, std::size_t place, std::size_t rows) const {
  if (setup_.dialect.missing.empty()) return;
  for (std::size_t row = 0; row < rows; ++row) {
    const std::string_view text = table.texts[place][row];
    const double number = parse_number(text).value_or(kMissing);
    const auto matches = [&](const std::string& spelling) {
      return trim(text) == spelling || parse_number(spelling) == number;
    };
    if (std::ranges::none_of(setup_.dialect.missing, matches)) continue;
    table.texts[place][row] = {};
    if (!table.numbers[place].empty()) table.numbers[place][row] = kMissing;
    if (!table.times[place].empty()) table.times[place][row] = kNoTime;
    if (!table.kinds[place].empty()) table.kinds[place][row] = CellKind::Null;
  }
}

std::string_view LocaleInference::check_date(ColumnLocale& column, std::string_view text) {
  const std::optional<WrittenTime> date =
      column.notation == Notation::Unknown ? unordered_date(text) : std::nullopt;
  if (!date) return {};
  column.notation = notation_shown(column, text);
  if (!date->is_ambiguous()) return {};
  scan_file();
  column.notation = column.shown;
  return column.notation == Notation::Unknown ? kAmbiguousDate : "";
}

std::string_view LocaleInference::check_number(ColumnLocale& column, std::string_view& text) {
  if (column.notation == Notation::Unknown) {
    if (text.find_first_not_of("0123456789-") == std::string_view::npos) return {};
    column.notation = notation_shown(column, text);
    if (column.notation == Notation::Unknown &&
        normalised_number(text, '.') != normalised_number(text, ',')) {
      disambiguate(column, text);
      if (column.notation == Notation::Unknown) {
        return "could have a decimal mark or a thousands separator. Say which with --decimal";
      }
    }
  }
  const bool has_comma = column.notation == Notation::Comma;
  if (const std::optional<std::string> normal = normalised_number(text, has_comma ? ',' : '.')) {
    if (*normal != text) text = rewritten_.keep(*normal);
    return {};
  }
  if (!normalised_number(text, has_comma ? '.' : ',')) return {};
  return has_comma ? "is not a number with a decimal comma, as this column's are (see --decimal)"
                   : "is not a number with a decimal point, as this column's are (see --decimal)";
}

LocaleInference::Notation LocaleInference::notation_shown(const ColumnLocale& column,
                                                          std::string_view text) {
  if (column.has_dates) {
    const DateOrder order = unordered_date(text).value_or(WrittenTime{}).implied_order();
    if (order == DateOrder::Unknown) return Notation::Unknown;
    return order == DateOrder::DayFirst ? Notation::DayFirst : Notation::MonthFirst;
  }
  if (!column.has_numbers || text.find_first_of(".,") == std::string_view::npos)
    return Notation::Unknown;
  const bool has_point = normalised_number(text, '.').has_value();
  if (has_point == normalised_number(text, ',').has_value()) return Notation::Unknown;
  return has_point ? Notation::Point : Notation::Comma;
}

/// Chooses the notation for an ambiguous number such as 1,234 or 1.234.
void LocaleInference::disambiguate(ColumnLocale& column, std::string_view text) {
  const std::string& delimiter = setup_.dialect.delimiter;
  const bool has_point = text.find('.') != std::string_view::npos;
  if (has_point && (delimiter.empty() || delimiter == ",")) {
    column.notation = Notation::Point;
    return;
  }
  scan_file();
  column.notation = column.shown;
  for (const ColumnLocale& other : columns_) {
    if (column.notation == Notation::Unknown && other.has_numbers) column.notation = other.shown;
  }
  // Spreadsheets delimit with semicolons in locales that use a decimal comma.
  if (column.notation == Notation::Unknown && has_point && delimiter != ";")
    column.notation = Notation::Point;
}

void LocaleInference::scan_file() {
  if (!setup_.scan) return;
  std::exchange(setup_.scan, {})([&](const Batch& batch) {
    bool is_settled = true;
    for (ColumnLocale& column : columns_) {
      const Column cells = batch.read(column.place, 0, batch.rows());
      const auto texts = std::get<std::span<const std::string_view>>(cells.cells);
      for (std::size_t row = 0; row < texts.size() && column.shown == Notation::Unknown; ++row) {
        if (cells.kind(row) == CellKind::Plain) column.shown = notation_shown(column, texts[row]);
      }
      is_settled &= column.shown != Notation::Unknown || (!column.has_dates && !column.has_numbers);
    }
    return !is_settled;
  });
}

DateOrder LocaleInference::dates() const {
  if (columns_.empty() || columns_.back().notation < Notation::DayFirst) return DateOrder::Unknown;
  return columns_.back().notation == Notation::DayFirst ? DateOrder::DayFirst
                                                        : DateOrder::MonthFirst;
}

Value LocaleInference::inferred(std::int64_t rows) const {
  Value all = setup_.known;
  for (const ColumnLocale& column : columns_) {
    if (column.notation == Notation::Unknown || column.since >= rows) continue;
    all.set(column.name, kNotationNames.at(static_cast<std::size_t>(column.notation)));
  }
  return all;
}

}  // namespace stillwell::detail
