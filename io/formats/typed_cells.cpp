#include "io/formats/typed_cells.hpp"

#include <charconv>
#include <cmath>

#include <fmt/format.h>

#include "core/data/convert.hpp"
#include "stillwell/core/error.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail {
namespace {

constexpr std::int64_t kLargestExact = std::int64_t{1} << 53;

std::optional<std::int64_t> whole_integer(std::string_view text) {
  std::int64_t integer = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, integer);
  return stop == end && error == std::errc{} ? std::optional{integer} : std::nullopt;
}

OutputType type_of_integer(std::int64_t integer) {
  return integer > kLargestExact || integer < -kLargestExact ? OutputType::Integer
                                                             : OutputType::Number;
}

/// `007`, `+44` and an id of 20 digits are texts.
OutputType type_of_spelling(std::string_view text) {
  if (text == "true" || text == "false") return OutputType::Flag;
  const std::string_view digits = text.substr(text.starts_with('-') ? 1 : 0);
  const bool is_padded = digits.size() > 1 && digits[0] == '0' && digits[1] != '.';
  if (digits.empty() || is_padded || digits[0] < '0' || digits[0] > '9') return OutputType::Text;
  if (const auto integer = whole_integer(text)) return type_of_integer(*integer);
  const bool has_fraction = text.find('.') != std::string_view::npos;
  return has_fraction && parse_number(text) ? OutputType::Number : OutputType::Text;
}

std::optional<Cell> convert_number(double number, OutputType type) {
  constexpr double kIntegerLimit = 0x1p63;
  if (std::isnan(number)) return Cell{};
  if (type == OutputType::Number) return number;
  if (type == OutputType::Flag && (number == 0 || number == 1)) return number == 1;
  if (type == OutputType::Integer && number == std::trunc(number) &&
      std::abs(number) < kIntegerLimit) {
    return static_cast<std::int64_t>(number);
  }
  return std::nullopt;
}

std::optional<Cell> convert_integer(std::int64_t integer, OutputType type) {
  if (type == OutputType::Integer) return integer;
  const auto number = static_cast<double>(integer);
  if (convert_number(number, OutputType::Integer) != Cell{integer}) return std::nullopt;
  return convert_number(number, type);
}

std::optional<Cell> convert_text(std::string_view text, OutputType type) {
  text = trim(text);
  if (is_missing_marker(text) || is_gap_placeholder(text)) return Cell{};
  if (type == OutputType::Time) {
    const std::optional<Time> time = parse_time(text);
    return time ? std::optional<Cell>{*time} : std::nullopt;
  }
  if (const auto integer = whole_integer(text)) return convert_integer(*integer, type);
  const std::optional<double> number = parse_number(text);
  if (!number || is_rounded_integer(text, *number)) return std::nullopt;
  return convert_number(*number, type);
}

}  // namespace

std::vector<std::string> column_names(const Layout& layout) {
  std::vector<std::string> names = layout.columns;
  names.insert(names.end(), layout.added.begin(), layout.added.end());
  return names;
}

std::optional<OutputType> declared_type(const Layout& layout, std::size_t column) {
  return column < layout.types.size() ? layout.types[column].cells : std::nullopt;
}

OutputType type_of_cell(const Cell& cell, bool is_untyped) {
  if (const auto* literal = std::get_if<Literal>(&cell)) {
    const bool has_exponent = literal->text.find_first_of("eE") != std::string_view::npos &&
                              literal->text != "true" && literal->text != "false" &&
                              parse_number(literal->text);
    return has_exponent ? OutputType::Number : type_of_spelling(literal->text);
  }
  if (const auto* text = std::get_if<std::string_view>(&cell)) {
    return is_untyped ? type_of_spelling(*text) : OutputType::Text;
  }
  if (const auto* integer = std::get_if<std::int64_t>(&cell)) return type_of_integer(*integer);
  if (std::holds_alternative<double>(cell)) return OutputType::Number;
  if (std::holds_alternative<bool>(cell)) return OutputType::Flag;
  return std::holds_alternative<Time>(cell) ? OutputType::Time : OutputType::Text;
}

std::vector<OutputType> infer_types(const Layout& layout, const Output& first) {
  std::vector<OutputType> types(layout.columns.size() + layout.added.size());
  for (std::size_t i = 0; i < types.size(); ++i) {
    types[i] = declared_type(layout, i).value_or(
        type_of_cell(column_at(first, i).cell(0), layout.untyped));
  }
  return types;
}

std::optional<Cell> convert_cell(const Cell& cell, OutputType type) {
  if (const auto* number = std::get_if<double>(&cell); number != nullptr && std::isnan(*number)) {
    return Cell{};
  }
  if (type == OutputType::Text || std::holds_alternative<std::monostate>(cell)) return cell;
  if (const std::string_view* text = text_in(cell)) return convert_text(*text, type);
  if (const auto* number = std::get_if<double>(&cell)) return convert_number(*number, type);
  if (const auto* integer = std::get_if<std::int64_t>(&cell))
    return convert_integer(*integer, type);
  if (const auto* flag = std::get_if<bool>(&cell)) return convert_number(*flag ? 1 : 0, type);
  return type == OutputType::Time ? std::optional{cell} : std::nullopt;
}

std::optional<Cell> typed_cell(const Layout& layout, const Output& output, std::size_t column,
                               std::size_t row, OutputType type) {
  if (type == OutputType::Time && column == layout.time_column && !output.times.empty()) {
    return output.times[row] == kNoTime ? Cell{} : Cell{output.times[row]};
  }
  return convert_cell(column_at(output, column).cell(row), type);
}

void refuse_cell(const Layout& layout, const Output& output, std::size_t column, std::size_t row,
                 std::string_view objection) {
  const std::vector<std::string> names = column_names(layout);
  const std::string reason =
      fmt::format("column {}: {} {}", quote(names[column]),
                  quote(text_of(column_at(output, column).cell(row))), objection);
  if (!output.refuse) throw InputError(reason);
  Batch all;
  for (std::size_t i = 0; i < names.size(); ++i) all.add(names[i], column_at(output, i));
  output.refuse(row, all.text(row), reason);
}

}  // namespace stillwell::detail
