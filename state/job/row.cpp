#include "stillwell/state/row.hpp"

#include <charconv>

#include <fmt/format.h>

#include "stillwell/core/text.hpp"

namespace stillwell {

namespace detail {

void refuse_cell(std::string_view column, const Cell& cell, const char* wanted) {
  throw InputError(
      fmt::format("column {}: {} is not {}", quote(column), quote(text_of(cell)), wanted));
}

void refuse_input(std::size_t input, std::size_t inputs) {
  throw UsageError(fmt::format("the handler reads row[{}], but its stage names {} input{}", input,
                               inputs, inputs == 1 ? "" : "s"));
}

Time time_from(std::string_view column, const Cell& cell) {
  if (const auto* time = std::get_if<Time>(&cell)) return *time;
  const std::string text = text_of(cell);
  if (is_missing_marker(text)) return kNoTime;
  if (const auto time = parse_time(text)) return *time;
  refuse_cell(column, cell, "a time");
}

std::int64_t integer_from(std::string_view column, const Cell& cell) {
  if (const auto* integer = std::get_if<std::int64_t>(&cell)) return *integer;
  if (const std::string_view* text = text_in(cell)) {
    std::int64_t integer = 0;
    const char* const end = text->data() + text->size();
    const auto [stop, error] = std::from_chars(text->data(), end, integer);
    if (stop == end && error == std::errc{}) return integer;
  }
  const double x = number_of(cell).value_or(kMissing);
  if (x != std::trunc(x) || std::abs(x) > 0x1p53) refuse_cell(column, cell, "a whole number");
  return static_cast<std::int64_t>(x);
}

}  // namespace detail

Cell Row::cell(std::string_view column) const { return require(column, true); }

Cell Row::require(std::string_view column, bool typed) const {
  if (const auto found = find(column, typed)) return *found;
  throw UsageError(detail::unknown_name("column", column, columns()));
}

}  // namespace stillwell
