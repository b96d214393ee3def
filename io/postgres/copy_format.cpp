#include "io/postgres/copy_format.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include <fmt/format.h>

#include "io/formats/typed_cells.hpp"
#include "state/format/escapes.hpp"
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
  if (text == nullptr || type != "numeric") return cell;
  const std::optional<double> number = parse_number(*text);
  if (!number) return std::nullopt;
  return std::isnan(*number) ? Cell{} : cell;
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

std::string append_text_cell(Buffer& out, const TableColumn& target, std::string_view text) {
  if (text.find('\0') != std::string_view::npos || !json::is_utf8(text)) {
    return "has a zero byte or is not UTF-8, which PostgreSQL cannot store";
  }
  const auto starts_character = [](unsigned char c) { return (c & 0xC0U) != 0x80; };
  if (target.longest > 0 && std::ranges::count_if(text, starts_character) > target.longest) {
    return fmt::format("is longer than the {} characters of the table's column", target.longest);
  }
  append_escaped(out, text);
  return {};
}

}  // namespace

std::string type_for(OutputType type) {
  constexpr std::array kInOrder{"float8", "bool", "int8", "timestamptz", "text"};
  return kInOrder.at(static_cast<std::size_t>(type));
}

std::string append_copy_cell(Buffer& out, const TableColumn& target, const Layout& layout,
                             const Output& output, std::size_t column, std::size_t row) {
  std::optional<Cell> cell = typed_cell(layout, output, column, row, cells_for(target.type));
  if (cell) cell = narrowed(*cell, target.type);
  if (!cell) return fmt::format("does not fit the table's column, whose type is {}", target.type);
  const std::string_view* const text = text_in(*cell);
  // A format without types has no null but the empty cell.
  if (*cell == Cell{} || (layout.untyped && text != nullptr && text->empty())) {
    if (target.is_required) return "is missing, and the table's column is NOT NULL";
    out.append("\\N");
    return {};
  }
  if (target.type == "json" || target.type == "jsonb") {
    Buffer json;
    column_of(*cell).append_json(json, 0);
    return append_text_cell(out, target, json.view());
  }
  if (text != nullptr) return append_text_cell(out, target, *text);
  append_text(out, *cell);
  return {};
}

}  // namespace stillwell::detail::postgres
