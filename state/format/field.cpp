#include "state/format/field.hpp"

#include <bit>
#include <charconv>
#include <cmath>

#include "state/format/escapes.hpp"
#include "state/format/from_json.hpp"
#include "state/format/to_json.hpp"
#include "stillwell/core/schema.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail {
namespace {

/// Represents `kNoTime` in an optional field, where null already means that the value is absent.
constexpr std::string_view kNotATime = "NaT";

ColumnType type_of(std::string_view schema) {
  if (schema == "uint64") return ColumnType::Unsigned;
  if (schema.starts_with("int") || schema.starts_with("uint") || schema == "duration") {
    return ColumnType::Integer;
  }
  if (schema.starts_with("float")) return ColumnType::Real;
  if (schema == "bool") return ColumnType::Flag;
  if (schema == "text") return ColumnType::Text;
  if (schema == "time") return ColumnType::Time;
  return schema == "bytes" || schema == "pickle" ? ColumnType::Bytes : ColumnType::Json;
}

}  // namespace

Value schema_like(const Value& value) {
  if (value.is<double>()) return "float64";
  if (value.is<std::int64_t>()) return "int64";
  if (value.is<std::string>()) return "text";
  return value.is<bool>() ? "bool" : "value";
}

Value parse_if_numeric(const Value& cell) {
  if (!cell.is<std::string>()) return cell;
  const std::string& text = cell.as_string();
  const char* const last = text.data() + text.size();
  std::int64_t whole = 0;
  if (const auto [end, error] = std::from_chars(text.data(), last, whole);
      error == std::errc{} && end == last) {
    return whole;
  }
  const std::optional<double> number = parse_number(text);
  return number && std::isfinite(*number) ? Value{*number} : cell;
}

Field::Field(const Value& schema) : schema_(schema) {
  if (schema.is<Value::List>()) {
    const Value::List& form = schema.as_list();
    is_optional_ = form.size() == 2 && form[0] == Value{"optional"};
    if (is_optional_) schema_ = form[1];
  }
  if (!schema_.is<std::string>()) return;
  const std::string& name = schema_.as_string();
  type_ = type_of(name);
  if (name == "float64") form_ = Form::Float64;
  if (name == "int64" || name == "duration") form_ = Form::Int64;
}

Value Field::read(ByteReader& in) const {
  if (is_optional_ && in.take_as<std::uint8_t>() != 0) return {};
  if (form_ == Form::Int64) return in.take_as<std::int64_t>();
  if (form_ == Form::Other) return read_other(in);
  const auto bits = in.take_as<std::uint64_t>();
  return bits == json::kNone64 && !is_optional_ ? Value{} : Value{std::bit_cast<double>(bits)};
}

Value Field::read_other(ByteReader& in) const {
  if (type_ == ColumnType::Text) return json::escape_bytes(in.take_text());
  if (type_ == ColumnType::Bytes) return in.take_text();
  if (type_ == ColumnType::Time) {
    const auto time = in.take_as<Time>();
    if (time != kNoTime) return time;
    return is_optional_ ? Value{kNotATime} : Value{};
  }
  if (type_ != ColumnType::Json) return decode_fields(schema_, json::take_state(schema_, in));
  Buffer text;
  json::write_state(text, schema_, in);
  return text.view();
}

void Field::write(Buffer& out, const Value& cell) const {
  if (cell.is_null() && !is_nullable()) throw InputError("it cannot be NULL");
  if (is_optional_) json::append_raw(out, cell.is_null());
  if (is_optional_ && cell.is_null()) return;
  if (form_ == Form::Float64 && cell.is<double>()) {
    json::append_raw(out, cell.as_number());
  } else if (form_ == Form::Int64 && cell.is<std::int64_t>()) {
    json::append_raw(out, cell.as_integer());
  } else if (type_ == ColumnType::Time && (cell.is_null() || cell == Value{kNotATime})) {
    json::append_raw(out, kNoTime);
  } else if (type_ == ColumnType::Text) {
    append_text_with_length(
        out, cell.is_number() ? cell.json() : json::unescape_bytes(cell.as_string()));
  } else if (type_ == ColumnType::Bytes) {
    if (!cell.is<std::string>()) throw InputError("expected bytes, found " + cell.json());
    append_text_with_length(out, cell.as_string());
  } else {
    json::read_state(out, schema_, json::parse(as_json(cell)));
  }
}

std::string Field::as_json(const Value& cell) const {
  if (cell.is<std::string>()) {
    if (type_ == ColumnType::Json || type_ == ColumnType::Unsigned) return cell.as_string();
    const Value number = type_ == ColumnType::Time ? cell : parse_if_numeric(cell);
    return number.is_number() ? as_json(number) : cell.json();
  }
  if (type_ == ColumnType::Flag && (cell == Value{0} || cell == Value{1})) {
    return cell == Value{1} ? "true" : "false";
  }
  if (!cell.is<double>()) return cell.json();
  const double x = cell.as_number();
  if (std::isnan(x)) return R"("nan")";
  if (std::isinf(x)) return x > 0 ? R"("inf")" : R"("-inf")";
  const bool is_whole = type_ == ColumnType::Integer || type_ == ColumnType::Unsigned;
  if (is_whole && x == std::trunc(x) && std::abs(x) <= 0x1p53) {
    return std::to_string(static_cast<std::int64_t>(x));
  }
  return format_number(x);
}

Value Field::show(const Value& derived) const {
  if (derived.is_null()) return {};
  if (type_ == ColumnType::Json) return derived.json();
  if (type_ == ColumnType::Real && derived.is_number()) {
    return std::isnan(derived.as_number()) ? Value{} : Value{derived.as_number()};
  }
  if (schema_like(derived) != schema_) return {};
  return type_ == ColumnType::Text ? Value{json::escape_bytes(derived.as_string())} : derived;
}

}  // namespace stillwell::detail
