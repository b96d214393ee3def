#include "io/columnar/arrow/append_cell.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include <arrow/util/float16.h>
#include <fmt/format.h>
#include <simdjson.h>

#include "io/columnar/arrow/spelling.hpp"
#include "io/columnar/arrow/value_text.hpp"
#include "io/formats/typed_cells.hpp"
#include "state/format/escapes.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail::columnar {
namespace {

using arrow::Type;
using JsonValue = simdjson::ondemand::value;

template <class Builder, class... Values>
bool put(arrow::ArrayBuilder& builder, const Values&... values) {
  check(as<Builder>(builder).Append(values...));
  return true;
}

template <class ArrowType, class Integer>
bool put_count(arrow::ArrayBuilder& builder, Integer count) {
  using Stored = typename ArrowType::c_type;
  return static_cast<Integer>(static_cast<Stored>(count)) == count &&
         put<arrow::NumericBuilder<ArrowType>>(builder, static_cast<Stored>(count));
}

bool append_bytes(arrow::ArrayBuilder& builder, const arrow::DataType& type,
                  std::string_view bytes) {
  if (arrow::is_binary_like(type.id())) return put<arrow::BinaryBuilder>(builder, bytes);
  if (arrow::is_large_binary_like(type.id())) return put<arrow::LargeBinaryBuilder>(builder, bytes);
  if (arrow::is_binary_view_like(type.id())) return put<arrow::BinaryViewBuilder>(builder, bytes);
  return std::ssize(bytes) == type.byte_width() &&
         put<arrow::FixedSizeBinaryBuilder>(builder, bytes);
}

bool append_integer(arrow::ArrayBuilder& builder, const arrow::DataType& type, const Cell& cell) {
  bool fits = false;
  visit_integer(type.id(), [&]<class T>(T value) {
    const std::string_view* const text = text_in(cell);
    if (text != nullptr) {
      const auto [end, error] = std::from_chars(text->data(), text->data() + text->size(), value);
      fits = end == text->data() + text->size() && error == std::errc{};
    }
    const Cell typed = fits ? Cell{} : convert_cell(cell, OutputType::Integer).value_or(Cell{});
    if (const auto* const integer = std::get_if<std::int64_t>(&typed)) {
      fits = std::in_range<T>(*integer);
      value = static_cast<T>(*integer);
    }
    if (fits) put<typename arrow::CTypeTraits<T>::BuilderType>(builder, value);
  });
  return fits;
}

/// A narrower float is rounded, as its type says, but must not overflow.
bool append_float(arrow::ArrayBuilder& builder, const arrow::DataType& type, double number) {
  if (type.id() == Type::DOUBLE) return put<arrow::DoubleBuilder>(builder, number);
  if (type.id() == Type::FLOAT) {
    const auto single = static_cast<float>(number);
    return std::isinf(single) == std::isinf(number) && put<arrow::FloatBuilder>(builder, single);
  }
  const auto half = arrow::util::Float16::FromDouble(number);
  return half.is_infinity() == std::isinf(number) &&
         put<arrow::HalfFloatBuilder>(builder, half.bits());
}

/// Whether a cell is an integer that a narrower float would round. A float's own shortest spelling,
/// such as `123456790`, is not one.
bool is_rounded_by(const arrow::DataType& type, const Cell& cell, double number) {
  if (type.id() == Type::DOUBLE) return false;
  const double kept = type.id() == Type::FLOAT
                          ? static_cast<float>(number)
                          : arrow::util::Float16::FromDouble(number).ToDouble();
  if (kept == number) return false;
  const std::string_view* const text = text_in(cell);
  if (text == nullptr) return std::holds_alternative<std::int64_t>(cell);
  return text->find_first_of(".eE") == std::string_view::npos &&
         *text != fmt::format("{}", static_cast<float>(kept));
}

bool append_decimal(arrow::ArrayBuilder& builder, const arrow::DecimalType& type,
                    std::string_view text) {
  const auto units = read_decimal(text, type.precision(), type.scale());
  return units && put<arrow::FixedSizeBinaryBuilder>(builder, units->native_endian_bytes());
}

std::optional<Instant> instant_of(const arrow::DataType& type, const Cell& cell) {
  const auto* const time = std::get_if<Time>(&cell);
  if (time != nullptr && (type.id() == Type::TIMESTAMP || arrow::is_date(type.id()))) {
    return time->time_since_epoch().count();
  }
  const std::string text = text_of(cell);
  if (arrow::is_time(type.id())) return read_time_of_day(text);
  if (type.id() != Type::DURATION) return read_instant(text);
  const std::optional<arrow::Decimal256> nanoseconds = read_decimal(text, 30, 9);
  if (!nanoseconds) return std::nullopt;
  Instant instant = 0;
  std::memcpy(&instant, nanoseconds->native_endian_bytes(), sizeof instant);
  return instant;
}

bool append_temporal(arrow::ArrayBuilder& builder, const arrow::DataType& type, const Cell& cell) {
  const std::optional<Instant> instant = instant_of(type, cell);
  const bool is_day = arrow::is_date(type.id());
  if (!instant || *instant % step_of(is_day ? *arrow::date32() : type) != 0) return false;
  const Instant count = *instant / step_of(type);
  switch (type.id()) {
    case Type::DATE32:
      return put_count<arrow::Date32Type>(builder, count);
    case Type::DATE64:
      return put_count<arrow::Date64Type>(builder, count);
    case Type::TIME32:
      return put_count<arrow::Time32Type>(builder, count);
    case Type::TIME64:
      return put_count<arrow::Time64Type>(builder, count);
    case Type::DURATION:
      return put_count<arrow::DurationType>(builder, count);
    default:
      return put_count<arrow::TimestampType>(builder, count);
  }
}

bool append_json_value(arrow::ArrayBuilder& builder, const arrow::Field& field, JsonValue value);

bool append_struct(arrow::StructBuilder& builder, const arrow::StructType& type, JsonValue value) {
  std::vector<bool> is_given(static_cast<std::size_t>(type.num_fields()));
  for (auto member : value.get_object()) {
    const std::string_view name = member.unescaped_key();
    int i = 0;
    while (i < type.num_fields() &&
           (type.field(i)->name() != name || is_given[static_cast<std::size_t>(i)])) {
      ++i;
    }
    if (i == type.num_fields() ||
        !append_json_value(*builder.child(i), *type.field(i), member.value())) {
      return false;
    }
    is_given[static_cast<std::size_t>(i)] = true;
  }
  for (int i = 0; i < type.num_fields(); ++i) {
    if (is_given[static_cast<std::size_t>(i)]) continue;
    if (!type.field(i)->nullable()) return false;
    check(builder.child(i)->AppendNull());
  }
  return put<arrow::StructBuilder>(builder);
}

bool append_map(arrow::MapBuilder& builder, const arrow::MapType& type, JsonValue value) {
  check(builder.Append());
  if (value.type() == simdjson::ondemand::json_type::object) {
    for (auto member : value.get_object()) {
      const std::string_view key = member.unescaped_key();
      const std::int64_t nulls = builder.key_builder()->null_count();
      if (!append_cell(*builder.key_builder(), *type.key_type(), key) ||
          builder.key_builder()->null_count() > nulls ||
          !append_json_value(*builder.item_builder(), *type.item_field(), member.value())) {
        return false;
      }
    }
    return true;
  }
  for (auto pair : value.get_array()) {
    int count = 0;
    for (auto item : pair.get_array()) {
      const bool is_key = count++ == 0;
      if (!append_json_value(is_key ? *builder.key_builder() : *builder.item_builder(),
                             is_key ? *type.key_field() : *type.item_field(), item.value())) {
        return false;
      }
    }
    if (count != 2) return false;
  }
  return true;
}

template <class Builder>
bool append_list(arrow::ArrayBuilder& builder, const arrow::DataType& type, JsonValue value) {
  put<Builder>(builder);
  int count = 0;
  for (auto item : value.get_array()) {
    if (!append_json_value(*as<Builder>(builder).value_builder(), *type.field(0), item.value())) {
      return false;
    }
    ++count;
  }
  return type.id() != Type::FIXED_SIZE_LIST ||
         count == as<arrow::FixedSizeListType>(type).list_size();
}

bool append_nested(arrow::ArrayBuilder& builder, const arrow::DataType& type, JsonValue value) {
  switch (type.id()) {
    case Type::STRUCT:
      return append_struct(as<arrow::StructBuilder>(builder), as<arrow::StructType>(type), value);
    case Type::MAP:
      return append_map(as<arrow::MapBuilder>(builder), as<arrow::MapType>(type), value);
    case Type::LIST:
      return append_list<arrow::ListBuilder>(builder, type, value);
    case Type::LARGE_LIST:
      return append_list<arrow::LargeListBuilder>(builder, type, value);
    default:
      return append_list<arrow::FixedSizeListBuilder>(builder, type, value);
  }
}

bool append_json_value(arrow::ArrayBuilder& builder, const arrow::Field& field, JsonValue value) {
  using simdjson::ondemand::json_type;
  const arrow::DataType& type = *field.type();
  const json_type kind = value.type();
  if (kind == json_type::null) return field.nullable() && append_cell(builder, type, {});
  if (kind == json_type::string) return append_cell(builder, type, value.get_string().value());
  if (arrow::is_nested(type.id())) return append_nested(builder, type, value);
  // A number's own digits are used, because a decimal may have more than a double.
  const std::string_view text = simdjson::to_json_string(value);
  return append_cell(builder, type, Literal{text.substr(0, text.find_last_not_of(" \t\r\n") + 1)});
}

bool append_json_text(arrow::ArrayBuilder& builder, const arrow::DataType& type,
                      std::string_view text) {
  // A string inside a value may hold JSON itself, and its parser must not be the same one.
  thread_local std::vector<simdjson::ondemand::parser> spare;
  if (spare.empty()) spare.emplace_back();
  simdjson::ondemand::parser parser = std::move(spare.back());
  spare.pop_back();
  bool fits = false;
  try {
    const simdjson::padded_string padded{text};
    simdjson::ondemand::document document = parser.iterate(padded);
    fits = append_nested(builder, type, document.get_value()) &&
           document.current_location().error() == simdjson::OUT_OF_BOUNDS;
  } catch (const simdjson::simdjson_error&) {
    fits = false;
  }
  spare.push_back(std::move(parser));
  return fits;
}

bool append_text_or_bytes(arrow::ArrayBuilder& builder, const arrow::DataType& type,
                          const Cell& cell) {
  const std::string_view* const given = text_in(cell);
  const std::string spelt = given == nullptr ? text_of(cell) : "";
  const std::string_view text = given != nullptr ? *given : spelt;
  if (!has_strings(type.id())) return append_bytes(builder, type, json::unescape_bytes(text));
  return append_bytes(builder, type, json::is_utf8(text) ? text : json::readable(text));
}

bool append_typed(arrow::ArrayBuilder& builder, const arrow::DataType& type, const Cell& cell) {
  const Type::type id = type.id();
  if (arrow::is_integer(id)) return append_integer(builder, type, cell);
  if (arrow::is_decimal(id))
    return append_decimal(builder, as<arrow::DecimalType>(type), text_of(cell));
  if (arrow::is_nested(id)) return append_json_text(builder, type, text_of(cell));
  if (id == Type::NA) return false;
  if (id != Type::BOOL && !arrow::is_floating(id)) return append_temporal(builder, type, cell);
  const Cell typed =
      convert_cell(cell, id == Type::BOOL ? OutputType::Flag : OutputType::Number).value_or(Cell{});
  if (const auto* flag = std::get_if<bool>(&typed))
    return put<arrow::BooleanBuilder>(builder, *flag);
  const auto* const number = std::get_if<double>(&typed);
  if (number == nullptr || is_rounded_by(type, cell, *number)) return false;
  // The text `-0` was read as an integer, which has no sign at zero.
  const bool is_negative_zero = *number == 0 && text_of(cell).starts_with('-');
  return append_float(builder, type, is_negative_zero ? -0.0 : *number);
}

}  // namespace

bool is_nan(const Cell& cell) {
  const auto* const number = std::get_if<double>(&cell);
  const std::string_view* const text = text_in(cell);
  return (number != nullptr && std::isnan(*number)) ||
         (text != nullptr && (*text == "nan" || *text == "-nan"));
}

bool append_cell(arrow::ArrayBuilder& builder, const arrow::DataType& type, const Cell& cell) {
  const Type::type id = type.id();
  if (id == Type::DICTIONARY) {
    return append_cell(builder, *as<arrow::DictionaryType>(type).value_type(), cell);
  }
  if (id == Type::EXTENSION) {
    const arrow::DataType& storage = *as<arrow::ExtensionType>(type).storage_type();
    const auto uuid =
        is_uuid(type) && cell != Cell{} ? json::parse_uuid(text_of(cell)) : std::nullopt;
    return uuid && !uuid->empty() ? append_bytes(builder, storage, *uuid)
                                  : append_cell(builder, storage, cell);
  }
  if (arrow::is_floating(id) && is_nan(cell)) return append_float(builder, type, kMissing);
  if (cell != Cell{}) {
    if (arrow::is_base_binary_like(id) || arrow::is_binary_view_like(id) ||
        id == Type::FIXED_SIZE_BINARY) {
      return append_text_or_bytes(builder, type, cell);
    }
    if (convert_cell(cell, OutputType::Number) != Cell{}) return append_typed(builder, type, cell);
  }
  check(builder.AppendNull());
  return true;
}

}  // namespace stillwell::detail::columnar
