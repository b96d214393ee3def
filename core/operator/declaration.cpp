#include "stillwell/core/declaration.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <utility>

#include <fmt/format.h>

#include "stillwell/core/error.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail {
namespace {

Value choice_index(const Value& value, const std::vector<std::string>& choices) {
  const auto found = std::ranges::find(choices, value.as_string());
  if (found == choices.end()) throw UsageError(unknown_name("choice", value.as_string(), choices));
  return found - choices.begin();
}

/// The first element of `value` that is outside the parameter's range, if any.
std::optional<std::string> out_of_range(const ParamInfo& param, const Value& value) {
  if (value.is_number() && !param.range.contains(value.as_number())) {
    return fmt::format("{}", value.as_number());
  }
  if (value.is<Value::List>()) {
    for (const Value& item : value.as_list()) {
      if (auto found = out_of_range(param, item)) return found;
    }
  }
  if (param.is_duration && value.is_number()) return value.json();
  if (param.type == ParamType::Extent && value.is<std::string>() &&
      parse_duration(value.as_string()).value_or(Duration{}) <= Duration{}) {
    return value.json();
  }
  return std::nullopt;
}

/// A name's words in lower case, each between underscores: `gpsLat` gives `_gps_lat_`.
std::string words_of(std::string_view name) {
  std::string words = "_";
  for (int previous = 0; const char letter : name) {
    const int c = static_cast<unsigned char>(letter);
    if (std::islower(std::exchange(previous, c)) != 0 && std::isupper(c) != 0) words += '_';
    words += std::isalnum(c) != 0 ? static_cast<char>(std::tolower(c)) : '_';
  }
  return words + '_';
}

std::vector<double> numbers_of(const Value& list) {
  std::vector<double> numbers;
  for (const Value& item : list.as_list()) numbers.push_back(item.as_number());
  if (numbers.empty()) throw UsageError("expected numbers, found an empty list");
  return numbers;
}

}  // namespace

std::string ParamInfo::accepts() const {
  const std::string within = range.text().empty() ? "" : " in " + range.text();
  switch (type) {
    case ParamType::Number:
      return within.empty() ? "a finite number" : "a number" + within;
    case ParamType::Integer:
      return "a whole number" + within;
    case ParamType::Boolean:
      return "true or false";
    case ParamType::Choice:
      return fmt::format("one of {}", fmt::join(choices, ", "));
    case ParamType::Extent:
      if (is_duration) return "a duration, such as 15m or 7d";
      return fmt::format("a {}number of rows{}, or a positive duration",
                         range.integers ? "whole " : "", within);
    case ParamType::Text:
      return "a text";
    case ParamType::Level:
      return (within.empty() ? "a finite number" : "a number" + within) + " or a column";
    case ParamType::Columns:
      return "a column or a list of columns";
    case ParamType::Column:
      return "a column";
    case ParamType::Document:
      return "a JSON file's path, its text, or its content";
    case ParamType::Array:
      break;
  }
  return "finite numbers" + within;
}

void OperatorInfo::refuse(const std::string& reason) const {
  throw UsageError(name + ": " + reason);
}

std::vector<std::string> OperatorInfo::match_inputs(std::span<const std::string> columns) const {
  std::vector<std::string> matched;
  for (const std::vector<std::string>& names : inputs) {
    std::vector<std::string> whole;
    std::vector<std::string> partial;
    for (const std::string& column : columns) {
      const std::string words = words_of(column);
      for (const std::string& name : names) {
        if (words.find("_" + name + "_") == std::string::npos) continue;
        (name.size() == column.size() ? whole : partial).push_back(column);
      }
    }
    const std::vector<std::string>& found = whole.empty() ? partial : whole;
    if (found.size() != 1 || std::ranges::count(matched, found.front()) > 0) return {};
    matched.push_back(found.front());
  }
  return matched;
}

std::vector<std::string> OperatorInfo::parameter_inputs(const void* values) const {
  std::vector<std::string> columns;
  for (std::size_t i = 0; i < params.size(); ++i) {
    if (params[i].type == ParamType::Columns) {
      std::ranges::copy(get(i, values).as_strings(), std::back_inserter(columns));
    }
    if (!params[i].takes_column()) continue;
    const Value value = get(i, values);
    if (value.is<std::string>()) columns.push_back(value.as_string());
  }
  return columns;
}

void OperatorInfo::add_param(std::string_view param, std::string_view about, ParamType type,
                             const Range& range, const std::vector<std::string>& choices,
                             const ParamAccess& member, const void* defaults) {
  params.push_back({std::string{param}, std::string{about}, type, range, choices});
  access.push_back(member);
  params.back().default_value = get(params.size() - 1, defaults);
}

void OperatorInfo::add_output(std::string_view output, std::string_view about) {
  outputs.push_back({std::string{output}, std::string{about}});
}

void OperatorInfo::add_example(std::initializer_list<Member> arguments, std::size_t inputs) {
  examples.push_back({Value::object(arguments), inputs});
}

Value OperatorInfo::get(std::size_t index, const void* values) const {
  Value value = access[index].get(static_cast<const char*>(values) + access[index].offset);
  if (params[index].type != ParamType::Choice) return value;
  return params[index].choices.at(static_cast<std::size_t>(value.as_integer()));
}

void OperatorInfo::check(const void* values) const {
  for (std::size_t i = 0; i < params.size(); ++i) {
    const ParamInfo& param = params[i];
    const Value value = get(i, values);
    if (value.is_null() && param.required) {
      refuse(fmt::format("{} is required: {}", param.name, param.accepts()));
    }
    if (const auto found = out_of_range(param, value)) {
      refuse(fmt::format("{} must be {}, not {}", param.name, param.accepts(), *found));
    }
  }
}

void OperatorInfo::parse(const Value& arguments, void* values) const {
  std::vector<std::string> names;
  names.reserve(params.size());
  for (const ParamInfo& param : params) names.push_back(param.name);
  for (const auto& [argument, value] : arguments.as_object()) {
    const auto found = std::ranges::find(names, argument);
    if (found == names.end()) refuse(unknown_name("parameter", argument, names));
    if (value.is_null()) continue;
    const auto i = static_cast<std::size_t>(found - names.begin());
    const bool is_choice = params[i].type == ParamType::Choice;
    try {
      access[i].set(static_cast<char*>(values) + access[i].offset,
                    is_choice ? choice_index(value, params[i].choices) : value);
    } catch (const UsageError& error) {
      refuse(argument + ": " + error.what());
    }
  }
}

Value OperatorInfo::describe(const void* values) const {
  Value description = Value::object({{"op", name}});
  for (std::size_t i = 0; i < params.size(); ++i) {
    if (const Value value = get(i, values); !value.is_null())
      description.set(params[i].name, value);
  }
  return description;
}

Value to_value(const Extent& extent) {
  if (extent.empty()) return {};
  if (extent.is_duration()) return format_duration(extent.duration());
  const double rows = extent.rows();
  if (rows == std::trunc(rows) && std::abs(rows) < 0x1p53) return static_cast<std::int64_t>(rows);
  return rows;
}

Value to_value(const Array& array) {
  if (array.empty()) return {};
  if (array.rank() == 0) return array.numbers().front();
  Value::List rows;
  for (std::size_t r = 0; r < array.rows(); ++r) {
    const auto row = std::span{array.numbers()}.subspan(r * array.columns(), array.columns());
    rows.emplace_back(Value::List(row.begin(), row.end()));
  }
  return array.rank() == 1 ? rows.front() : Value(rows);
}

Value to_value(const std::string& text) { return text.empty() ? Value{} : text; }
Value to_value(const ColumnName& column) { return to_value(column.name()); }

Value to_value(const Document& document) { return to_value(document.text()); }

Value to_value(const std::vector<std::string>& columns) {
  return columns.empty() ? Value{} : Value::strings(columns);
}

Value to_value(const Level& level) {
  return level.is_column() ? to_value(level.column()) : to_value(level.number());
}

void from_value(const Value& value, std::string& out) { out = value.as_string(); }
void from_value(const Value& value, double& out) { out = value.as_number(); }
void from_value(const Value& value, std::int64_t& out) { out = value.as_integer(); }
void from_value(const Value& value, bool& out) { out = value.as_bool(); }
void from_value(const Value& value, std::vector<std::string>& out) { out = value.as_strings(); }

void from_value(const Value& value, ColumnName& out) {
  const bool is_table = value.is<Value::Object>() && value.as_object().size() == 1;
  const Value& name = is_table ? value["col"] : value;
  if (!name.is<std::string>()) {
    throw UsageError(R"(expected a column, as "name" or {col = "name"}, found )" + value.json());
  }
  out = col(name.as_string());
}

void from_value(const Value& value, Level& out) {
  if (value.is<std::string>() || value.is<Value::Object>()) {
    ColumnName column;
    from_value(value, column);
    out = Level{column};
  } else {
    out = Level{value.as_number()};
  }
}

void from_value(const Value& value, Document& out) {
  out = Document{value.is<std::string>() ? value.as_string() : value.json()};
}

void from_value(const Value& value, Extent& out) {
  out = value.is<std::string>() ? Extent{std::string_view{value.as_string()}}
                                : Extent{value.as_number()};
}

void from_value(const Value& value, Array& out) {
  if (!value.is<Value::List>()) {
    out = value.as_number();
  } else if (value.as_list().empty() || !value.as_list().front().is<Value::List>()) {
    out = numbers_of(value);
  } else {
    std::vector<std::vector<double>> rows;
    for (const Value& row : value.as_list()) rows.push_back(numbers_of(row));
    out = Array(rows);
  }
}

}  // namespace stillwell::detail
