#include "io/postgres/copy_format.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <limits>

#include <fmt/format.h>

#include "io/formats/typed_cells.hpp"
#include "state/format/escapes.hpp"
#include "state/format/from_json.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail::postgres {
namespace {

/// The server parses any other type from a cell's text.
OutputType cells_for(std::string_view type) {
  if (type == "float8" || type == "float4") return OutputType::Number;
  if (type == "int8" || type == "int4" || type == "int2") return OutputType::Integer;
  if (type == "bool") return OutputType::Flag;
  return type == "timestamptz" || type == "timestamp" ? OutputType::Time : OutputType::Text;
}

/// Whether a text is an ISO 8601 time of any year. The calendar repeats every 400 years.
bool is_iso_time(std::string_view text) {
  int year = 0;
  const char* const end = text.data() + std::min<std::size_t>(text.size(), 4);
  return std::from_chars(text.data(), end, year).ptr == end && year > 0 && text.size() >= 10 &&
         parse_time(fmt::format("{}{}", 1800 + ((year + 200) % 400), text.substr(4)));
}

/// Returns nullopt if the value is out of the type's range.
std::optional<Cell> narrowed(const Cell& cell, std::string_view type) {
  if (const auto* integer = std::get_if<std::int64_t>(&cell)) {
    const bool fits = (type != "int4" || std::in_range<std::int32_t>(*integer)) &&
                      (type != "int2" || std::in_range<std::int16_t>(*integer));
    if (!fits) return std::nullopt;
  }
  if (const auto* number = std::get_if<double>(&cell); number != nullptr && type == "float4") {
    using Limits = std::numeric_limits<float>;
    if (std::isfinite(*number) && std::abs(*number) > Limits::max()) return std::nullopt;
    // The server refuses a number that rounds to 0, as a decayed average may.
    if (std::abs(*number) < Limits::denorm_min()) return 0.0;
  }
  const std::string_view* const text = text_in(cell);
  if (text == nullptr || (type != "numeric" && type != "uuid" && type != "date")) return cell;
  if (is_missing_marker(trim(*text))) return Cell{};
  const auto is_hex = [](unsigned char c) { return std::isxdigit(c) != 0; };
  const auto has_only = [&](std::string_view allowed) {
    return text->find_first_not_of(allowed) == std::string_view::npos;
  };
  bool fits = has_only("0123456789+-.eE ") && !std::isnan(parse_number(*text).value_or(kMissing));
  if (type == "date") fits = is_iso_time(*text);
  if (type == "uuid") {
    fits = std::ranges::count_if(*text, is_hex) == 32 && has_only("0123456789abcdefABCDEF-{}");
  }
  return fits ? std::optional{cell} : std::nullopt;
}

/// A code such as `01234` or `+4930`, which a number would not give back.
bool is_code(std::string_view text) {
  return text.size() > 1 && (text[0] == '0' || text[0] == '+') &&
         text.find_first_not_of("0123456789", 1) == std::string_view::npos;
}

bool is_json(std::string_view text) try {
  (void)json::parse(text);
  return true;
} catch (const Error&) {
  return false;
}

void append_escaped(Buffer& out, std::string_view text) {
  constexpr std::string_view kSpecial = "\\\t\n\r";
  constexpr std::string_view kEscapes = "\\tnr";
  for (const char c : text) {
    const std::size_t special = kSpecial.find(c);
    if (special != std::string_view::npos) out.append('\\');
    out.append(special != std::string_view::npos ? kEscapes[special] : c);
  }
}

}  // namespace

std::string type_for(OutputType type) {
  constexpr std::array kInOrder{"float8", "bool", "int8", "timestamptz", "text"};
  return kInOrder.at(static_cast<std::size_t>(type));
}

std::optional<Cell> CopyFormat::convert(std::string_view type, const Output& output,
                                        std::size_t column, std::size_t row) const {
  const Cell given = column_at(output, column).cell(row);
  const auto* const text = std::get_if<std::string_view>(&given);
  if (text != nullptr && type == "float8" && !declared_type(*layout_, column) && is_code(*text)) {
    return std::nullopt;
  }
  if (text != nullptr && cells_for(type) == OutputType::Time && is_iso_time(*text)) {
    // A `timestamp` is the time as it was written.
    if (type == "timestamp" || !parse_time(*text)) return given;
    if (column != layout_->time_column) {
      TimeScale scale;
      std::vector<Time> scratch;
      Problems problems;
      const Time time = *times_.read(column_of(given), {}, {}, scale, scratch, problems);
      return problems.empty() ? std::optional<Cell>{time} : std::nullopt;
    }
  }
  const std::optional<Cell> cell = typed_cell(*layout_, output, column, row, cells_for(type));
  return cell ? narrowed(*cell, type) : cell;
}

// A reject cannot be refused, so its text is changed to fit.
std::string CopyFormat::append_string(Buffer& out, const TableColumn& target,
                                      std::string_view text) const {
  const auto longest = static_cast<std::size_t>(std::max<std::int64_t>(target.longest, 0));
  if (layout_->is_rejects) {
    std::string shown;
    for (const char c : text) shown += c == '\0' ? std::string{"\\x00"} : std::string{c};
    append_escaped(out, longest > 0 ? cut(shown, longest) : std::string_view{shown});
    return {};
  }
  if (text.find('\0') != std::string_view::npos || !json::is_utf8(text) ||
      (target.type == "jsonb" && text.find("\\u0000") != std::string_view::npos)) {
    return "has a zero byte or is not UTF-8, which PostgreSQL cannot store";
  }
  const auto starts_character = [](unsigned char c) { return (c & 0xC0U) != 0x80; };
  if (longest > 0 && std::ranges::count_if(text, starts_character) > target.longest) {
    return fmt::format("is longer than the {} characters of the table's column", longest);
  }
  append_escaped(out, text);
  return {};
}

std::string CopyFormat::append(Buffer& out, const TableColumn& target, const Output& output,
                               std::size_t column, std::size_t row) const {
  const std::optional<Cell> cell = convert(target.type, output, column, row);
  if (!cell) return fmt::format("does not fit the table's column, whose type is {}", target.type);
  const std::string_view* const text = text_in(*cell);
  // A format without types has no null but the empty cell.
  if (*cell == Cell{} || (layout_->untyped && text != nullptr && text->empty())) {
    if (target.is_required) return "is missing, and the table's column is NOT NULL";
    out.append("\\N");
    return {};
  }
  const bool spells_json =
      layout_->untyped && text != nullptr && target.type.starts_with("json") && is_json(*text);
  if (target.type.starts_with("json") && !spells_json) {
    Buffer json;
    column_of(*cell).append_json(json, 0);
    return append_string(out, target, json.view());
  }
  if (text != nullptr) return append_string(out, target, *text);
  append_text(out, *cell);
  return {};
}

}  // namespace stillwell::detail::postgres
