#include "cell_functions.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <string>

#include <fmt/format.h>

#include "core/data/convert.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail::formula {
namespace {

bool is_null(const Cell& cell) { return std::holds_alternative<std::monostate>(cell); }

bool is_numeric(const Cell& cell) {
  return std::holds_alternative<double>(cell) || std::holds_alternative<std::int64_t>(cell) ||
         std::holds_alternative<bool>(cell);
}

Cell text_or_null(std::string_view text) { return text.empty() ? Cell{} : Cell{text}; }

/// The cell with null for every missing value, and a literal replaced by its value.
Cell normalised(const Cell& cell) {
  if (const auto* x = std::get_if<double>(&cell)) return is_missing(*x) ? Cell{} : cell;
  if (const auto* text = std::get_if<std::string_view>(&cell)) return text_or_null(*text);
  const auto* literal = std::get_if<Literal>(&cell);
  if (literal == nullptr) return cell;
  return is_missing(parse_number(literal->text).value_or(0)) ? Cell{} : with_type(literal->text);
}

Cell as_text(const Cell& cell, Arena& texts) {
  if (is_null(cell) || std::holds_alternative<std::string_view>(cell)) return cell;
  return texts.keep(text_of(cell));
}

/// Parses ISO 8601. With no offset, it is the zone's local time: the first if the clocks show it
/// twice, and by the earlier offset if they skip it.
std::optional<Time> parse_local_time(std::string_view text, const Zone* zone) {
  constexpr std::size_t kDateLength = 10;
  constexpr Duration kDay = std::chrono::days{1};
  const std::optional<Time> time = parse_time(text);
  if (!time || zone == nullptr ||
      trim(text).find_first_of("Zz+-U", kDateLength) != std::string_view::npos) {
    return time;
  }
  if (*time <= Time::min() + kDay || *time >= Time::max() - kDay) return std::nullopt;
  const Duration before = zone->offset(*time - kDay);
  if (zone->offset(*time - before) == before) return *time - before;
  const Duration after = zone->offset(*time + kDay);
  return *time - (zone->offset(*time - after) == after ? after : before);
}

Cell as_time(const Cell& cell, const Zone* zone) {
  if (std::holds_alternative<Time>(cell)) return cell;
  const auto* text = std::get_if<std::string_view>(&cell);
  const std::optional<Time> time = text != nullptr ? parse_local_time(*text, zone) : std::nullopt;
  return time ? Cell{*time} : Cell{};
}

Cell comparable(const Cell& cell, const Zone* zone) {
  const auto* text = std::get_if<std::string_view>(&cell);
  if (text == nullptr) return cell;
  const std::optional<double> number = number_of(cell);
  if (!number) {
    const std::optional<Time> time = parse_local_time(*text, zone);
    return time ? Cell{*time} : cell;
  }
  if (is_missing(*number)) return {};
  // A long id keeps all of its digits.
  return std::abs(*number) < 0x1p53 ? Cell{*number} : with_type(cell);
}

/// `a - b`, rounded only once.
double signed_distance(std::int64_t a, std::int64_t b) {
  const auto size = static_cast<double>(static_cast<std::uint64_t>(std::max(a, b)) -
                                        static_cast<std::uint64_t>(std::min(a, b)));
  return a < b ? -size : size;
}

bool same_number(const Cell& a, const Cell& b) {
  return a.index() == b.index() ? a == b : number_of(a) == number_of(b);
}

// Cells from a file are text, while cells from a frame are typed. To get the same answer from both,
// a typed cell equals its canonical text, and flags and times are compared by value.
bool matches(const Cell& cell, std::string_view text, const Cell& meaning) {
  if (const auto* own = std::get_if<std::string_view>(&cell)) {
    const bool by_meaning =
        std::holds_alternative<bool>(meaning) || std::holds_alternative<Time>(meaning);
    return *own == text || (by_meaning && meaning_of(*own) == meaning);
  }
  return is_numeric(cell) ? same_number(cell, meaning) : cell == meaning;
}

template <class F>
void replace_cells(const Block& block, const F& f) {
  for (Cell& cell : std::span{block.cells, block.rows}) cell = f(cell);
}

template <class F>
void replace_texts(const Block& block, const F& f) {
  for (Cell& cell : std::span{block.cells, block.rows}) {
    if (const auto* text = std::get_if<std::string_view>(&cell)) cell = text_or_null(f(*text));
  }
}

/// Sets each number from a pair of cells, or to missing if either is null.
template <class F>
void combine_cells(const Block& block, const F& f) {
  for (std::size_t i = 0; i < block.rows; ++i) {
    const Cell& a = block.cells[i];
    const Cell& b = block.cells[kStackRows + i];
    block.numbers[i] = is_null(a) || is_null(b) ? kMissing : finite_or_missing(f(a, b));
  }
}

/// Changes the case of the 26 letters that start at `from`.
void change_case(const Block& block, char from) {
  std::string changed;
  replace_texts(block, [&](std::string_view text) {
    changed = text;
    for (char& c : changed) {
      if (c >= from && c < from + 26) c = static_cast<char>(c ^ 0x20);
    }
    return block.texts->keep(changed);
  });
}

/// What the zone's clocks show. Seconds cannot overflow at the ends of the range of times.
std::chrono::sys_seconds clock_reading(Time time, const Zone* zone) {
  const Duration offset = zone != nullptr ? zone->offset(time) : Duration{};
  return std::chrono::floor<std::chrono::seconds>(time) +
         std::chrono::floor<std::chrono::seconds>(offset);
}

/// Sets each number to `field(day, seconds into the day)`.
template <class F>
void time_field(const Block& block, const F& field) {
  for (std::size_t i = 0; i < block.rows; ++i) {
    block.numbers[i] = kMissing;
    if (const auto* time = std::get_if<Time>(&block.cells[i])) {
      const std::chrono::sys_seconds local = clock_reading(*time, block.zone);
      const std::chrono::sys_days day = std::chrono::floor<std::chrono::days>(local);
      const auto value = field(day, (local - day).count());
      block.numbers[i] = static_cast<double>(value);
    }
  }
}

}  // namespace

double exact_number(const Cell& cell) {
  const double number = finite_or_missing(number_of(cell).value_or(kMissing));
  const bool may_be_rounded = std::abs(number) >= 0x1p53 && !std::holds_alternative<double>(cell);
  return may_be_rounded && is_rounded_integer(text_of(cell), number) ? kMissing : number;
}

Cell meaning_of(std::string_view text) {
  if (const auto time = parse_time(text)) return *time;
  const Cell typed = with_type(text);
  return text_in(typed) == nullptr ? typed : Cell{};
}

void load_cells(const Block& block, const Instruction& instruction) {
  const Column& column = block.columns[instruction.input.value_or(0)];
  for (std::size_t i = 0; i < block.rows; ++i) {
    block.cells[i] = normalised(column.cell(block.first + i));
  }
}

void push_text(const Block& block, const Instruction& instruction) {
  std::fill_n(block.cells, block.rows, text_or_null(instruction.text));
}

void push_time(const Block& block, const Instruction& instruction) {
  std::fill_n(block.cells, block.rows, as_time(instruction.text, block.zone));
}

void as_texts(const Block& block, const Instruction& /*instruction*/) {
  replace_cells(block, [&](const Cell& cell) { return as_text(cell, *block.texts); });
}

void as_times(const Block& block, const Instruction& /*instruction*/) {
  replace_cells(block, [&](const Cell& cell) { return as_time(cell, block.zone); });
}

void as_comparable(const Block& block, const Instruction& /*instruction*/) {
  replace_cells(block, [&](const Cell& cell) { return comparable(cell, block.zone); });
}

void as_typed(const Block& block, const Instruction& /*instruction*/) {
  replace_cells(block, [](const Cell& cell) { return normalised(with_type(cell)); });
}

void as_results(const Block& block, const Instruction& /*instruction*/) {
  replace_cells(block, [&](const Cell& cell) -> Cell {
    if (!is_numeric(cell)) return cell;
    const double number = exact_number(cell);
    return is_missing(number) ? as_text(cell, *block.texts) : Cell{number};
  });
}

void difference(const Block& block, const Instruction& /*instruction*/) {
  combine_cells(block, [](const Cell& a, const Cell& b) {
    if (std::holds_alternative<Time>(a) && std::holds_alternative<Time>(b)) {
      return signed_distance(std::get<Time>(a).time_since_epoch().count(),
                             std::get<Time>(b).time_since_epoch().count()) /
             1e9;
    }
    if (std::holds_alternative<std::int64_t>(a) && std::holds_alternative<std::int64_t>(b)) {
      return signed_distance(std::get<std::int64_t>(a), std::get<std::int64_t>(b));
    }
    return exact_number(a) - exact_number(b);
  });
}

void inequality(const Block& block, const Instruction& /*instruction*/) {
  combine_cells(block, [](const Cell& a, const Cell& b) -> double {
    if (is_numeric(a) && is_numeric(b)) return same_number(a, b) ? 0 : 1;
    const bool has_time = std::holds_alternative<Time>(a) || std::holds_alternative<Time>(b);
    // The number may be a time in an unknown unit.
    if (has_time && (is_numeric(a) || is_numeric(b))) return kMissing;
    return a == b ? 0 : 1;
  });
}

void mismatch(const Block& block, const Instruction& instruction) {
  const double if_null = instruction.text.empty() ? 0 : kMissing;
  for (std::size_t i = 0; i < block.rows; ++i) {
    const Cell& cell = block.cells[i];
    block.numbers[i] =
        is_null(cell) ? if_null
                      : static_cast<double>(!matches(cell, instruction.text, instruction.meaning));
  }
}

void missing_cells(const Block& block, const Instruction& /*instruction*/) {
  for (std::size_t i = 0; i < block.rows; ++i) block.numbers[i] = is_null(block.cells[i]) ? 1 : 0;
}

void choose_cells(const Block& block, const Instruction& /*instruction*/) {
  for (std::size_t i = 0; i < block.rows; ++i) {
    const std::size_t entry = block.numbers[i] != 0 ? 1 : 2;
    block.cells[i] = std::isnan(block.numbers[i]) ? Cell{} : block.cells[(entry * kStackRows) + i];
  }
}

void coalesce_cells(const Block& block, const Instruction& /*instruction*/) {
  for (std::size_t i = 0; i < block.rows; ++i) {
    if (is_null(block.cells[i])) block.cells[i] = block.cells[kStackRows + i];
  }
}

void lower_texts(const Block& block, const Instruction& /*instruction*/) {
  change_case(block, 'A');
}

void upper_texts(const Block& block, const Instruction& /*instruction*/) {
  change_case(block, 'a');
}

void trim_texts(const Block& block, const Instruction& /*instruction*/) {
  replace_texts(block, [](std::string_view text) {
    text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
    return text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
  });
}

void hours_of(const Block& block, const Instruction& /*instruction*/) {
  time_field(block, [](std::chrono::sys_days, std::int64_t second) { return second / 3600; });
}

void minutes_of(const Block& block, const Instruction& /*instruction*/) {
  time_field(block, [](std::chrono::sys_days, std::int64_t second) { return second / 60 % 60; });
}

void weekdays_of(const Block& block, const Instruction& /*instruction*/) {
  time_field(block, [](std::chrono::sys_days day, std::int64_t) {
    return std::chrono::weekday{day}.iso_encoding();
  });
}

void dates_of(const Block& block, const Instruction& /*instruction*/) {
  std::chrono::sys_days last_day{};
  std::string_view text;
  replace_cells(block, [&](const Cell& cell) -> Cell {
    const auto* time = std::get_if<Time>(&cell);
    if (time == nullptr) return {};
    const auto day = std::chrono::floor<std::chrono::days>(clock_reading(*time, block.zone));
    if (text.empty() || day != last_day) {
      const std::chrono::year_month_day date{day};
      text = block.texts->keep(fmt::format("{:04}-{:02}-{:02}", static_cast<int>(date.year()),
                                           static_cast<unsigned>(date.month()),
                                           static_cast<unsigned>(date.day())));
      last_day = day;
    }
    return text;
  });
}

}  // namespace stillwell::detail::formula
