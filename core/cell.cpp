#include "stillwell/core/cell.hpp"

#include <cmath>

#include <fmt/format.h>

#include "stillwell/core/error.hpp"
#include "stillwell/core/missing.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell {

void append_text(Buffer& out, const Cell& cell) {
  if (const auto* x = std::get_if<double>(&cell)) {
    if (!std::isnan(*x)) append_number(out, *x);
  } else if (const std::string_view* text = text_in(cell)) {
    out.append(*text);
  } else if (const auto* flag = std::get_if<bool>(&cell)) {
    out.append(*flag ? std::string_view{"true"} : std::string_view{"false"});
  } else if (const auto* integer = std::get_if<std::int64_t>(&cell)) {
    const fmt::format_int digits{*integer};
    out.append(digits.data(), digits.size());
  } else if (const auto* time = std::get_if<Time>(&cell)) {
    out.append(format_time(*time));
  }
}

std::string text_of(const Cell& cell) {
  Buffer out;
  append_text(out, cell);
  return std::string{out.view()};
}

std::optional<double> number_of(const Cell& cell) {
  if (const auto* x = std::get_if<double>(&cell)) return *x;
  if (const std::string_view* text = text_in(cell)) return parse_number(*text);
  if (const auto* integer = std::get_if<std::int64_t>(&cell)) return static_cast<double>(*integer);
  if (const auto* flag = std::get_if<bool>(&cell)) return as_number(Flag{*flag});
  if (std::holds_alternative<Time>(cell)) return std::nullopt;
  return kMissing;
}

void detail::refuse_cell_type(std::uint8_t type) {
  throw StoreError(fmt::format("a cell has the unknown type {}", type));
}

}  // namespace stillwell
