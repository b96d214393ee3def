#include "stillwell/core/cell.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include <fmt/format.h>

#include "stillwell/core/error.hpp"
#include "stillwell/core/missing.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell {

void detail::append_text(Buffer& out, const Cell& cell) {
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
  detail::Buffer out;
  detail::append_text(out, cell);
  return std::string{out.view()};
}

std::optional<double> number_of(const Cell& cell) {
  if (const auto* x = std::get_if<double>(&cell)) return *x;
  if (const std::string_view* text = detail::text_in(cell)) {
    const std::optional<double> number = detail::parse_number(*text);
    return number || !detail::is_gap_placeholder(*text) ? number : kMissing;
  }
  if (const auto* integer = std::get_if<std::int64_t>(&cell)) return static_cast<double>(*integer);
  if (const auto* flag = std::get_if<bool>(&cell)) return detail::as_number(Flag{*flag});
  if (std::holds_alternative<Time>(cell)) return std::nullopt;
  return kMissing;
}

Cell detail::with_type(const Cell& cell) {
  const auto* written = std::get_if<std::string_view>(&cell);
  if (written == nullptr) return cell;
  const std::string_view text = trim(*written);
  const auto number = parse_number(text);
  if (!number) return cell;
  if (is_missing_marker(text)) return {};
  const std::string_view digits = text.substr(text.starts_with('-') ? 1 : 0);
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  if (!is_digit(digits.front()) && digits.front() != '.') {
    return std::isfinite(*number) && digits.front() != '+' ? Cell{*number != 0} : cell;
  }
  if (digits.size() > 1 && digits[0] == '0' && is_digit(digits[1])) return cell;
  if (!std::ranges::all_of(digits, is_digit)) return *number;
  std::int64_t integer = 0;
  const bool fits =
      std::from_chars(text.data(), text.data() + text.size(), integer).ec == std::errc{};
  return fits ? Cell{integer} : cell;
}

void detail::refuse_cell_type(std::uint8_t type) {
  throw StoreError(fmt::format("a cell has the unknown type {}", type));
}

}  // namespace stillwell
