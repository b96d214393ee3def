#include "io/columnar/arrow/value_text.hpp"

#include <algorithm>
#include <cmath>

#include <arrow/util/float16.h>
#include <arrow/util/ree_util.h>
#include <fmt/format.h>

#include "io/columnar/arrow/spelling.hpp"
#include "state/format/escapes.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail::columnar {
namespace {

using arrow::Type;

template <class T>
T value_at(const arrow::Array& array, std::int64_t i) {
  return array.data()->GetValues<T>(1)[i];
}

std::string decimal_at(const arrow::Array& array, std::int64_t i) {
  const std::string_view bytes = as<arrow::FixedSizeBinaryArray>(array).GetView(i);
  std::array<std::uint8_t, sizeof(arrow::Decimal256)> wide{};
  wide.fill((bytes.back() & 0x80) != 0 ? 0xFF : 0);
  std::ranges::copy(bytes, wide.begin());
  return spell_decimal(arrow::Decimal256{wide.data()},
                       as<arrow::DecimalType>(*array.type()).scale());
}

std::string temporal_at(const arrow::Array& array, std::int64_t i) {
  const arrow::DataType& type = *array.type();
  const std::int64_t count =
      type.bit_width() == 32 ? value_at<std::int32_t>(array, i) : value_at<std::int64_t>(array, i);
  if (type.id() == Type::DURATION) {
    return spell_decimal(arrow::Decimal256{count}, 3 * as<arrow::DurationType>(type).unit());
  }
  const Instant instant = Instant{count} * step_of(type);
  if (arrow::is_time(type.id())) return spell_time_of_day(instant);
  std::string text = spell_instant(instant);
  if (type.id() != Type::TIMESTAMP) {
    text.resize(text.find('T'));
  } else if (as<arrow::TimestampType>(type).timezone().empty()) {
    text.pop_back();
  }
  return text;
}

void append_json(Buffer& out, const arrow::Array& array, std::int64_t i) {
  const std::size_t start = out.size();
  const CellKind kind = spell(out, array, i);
  if (kind == CellKind::Null) out.append("null");
  if (kind != CellKind::Plain) return;
  const std::string text = json::readable(out.view().substr(start));
  out.truncate(start);
  append_json_string(out, text);
}

void spell_struct(Buffer& out, const arrow::StructArray& array, std::int64_t i) {
  out.append('{');
  for (int field = 0; field < array.num_fields(); ++field) {
    if (field > 0) out.append(',');
    append_json_string(out, array.type()->field(field)->name());
    out.append(':');
    append_json(out, *array.field(field), i);
  }
  out.append('}');
}

/// An object if the keys are strings, and otherwise a list of pairs.
void spell_map(Buffer& out, const arrow::MapArray& array, std::int64_t i) {
  const bool is_object = has_strings(array.keys()->type_id());
  const std::int64_t first = array.value_offset(i) + array.values()->offset();
  out.append(is_object ? '{' : '[');
  for (std::int64_t at = first; at < first + array.value_length(i); ++at) {
    if (at > first) out.append(',');
    if (!is_object) out.append('[');
    append_json(out, *array.keys(), at);
    out.append(is_object ? ':' : ',');
    append_json(out, *array.items(), at);
    if (!is_object) out.append(']');
  }
  out.append(is_object ? '}' : ']');
}

template <class List>
void spell_list(Buffer& out, const arrow::Array& array, std::int64_t i) {
  const List& list = as<List>(array);
  out.append('[');
  for (std::int64_t at = 0; at < list.value_length(i); ++at) {
    if (at > 0) out.append(',');
    append_json(out, *list.values(), list.value_offset(i) + at);
  }
  out.append(']');
}

/// Returns false unless the array is nested.
bool spell_nested(Buffer& out, const arrow::Array& array, std::int64_t i) {
  switch (array.type_id()) {
    case Type::STRUCT:
      spell_struct(out, as<arrow::StructArray>(array), i);
      return true;
    case Type::MAP:
      spell_map(out, as<arrow::MapArray>(array), i);
      return true;
    case Type::LIST:
      spell_list<arrow::ListArray>(out, array, i);
      return true;
    case Type::LARGE_LIST:
      spell_list<arrow::LargeListArray>(out, array, i);
      return true;
    case Type::FIXED_SIZE_LIST:
      spell_list<arrow::FixedSizeListArray>(out, array, i);
      return true;
    case Type::LIST_VIEW:
      spell_list<arrow::ListViewArray>(out, array, i);
      return true;
    case Type::LARGE_LIST_VIEW:
      spell_list<arrow::LargeListViewArray>(out, array, i);
      return true;
    default:
      return false;
  }
}

/// Spells a value that is kept in another array, or returns nullopt.
std::optional<CellKind> spell_indirect(Buffer& out, const arrow::Array& array, std::int64_t i) {
  const Type::type id = array.type_id();
  if (id == Type::DICTIONARY) {
    const auto& dictionary = as<arrow::DictionaryArray>(array);
    const std::int64_t place = dictionary.GetValueIndex(i);
    if (place < 0 || place >= dictionary.dictionary()->length()) refuse_index();
    return spell(out, *dictionary.dictionary(), place);
  }
  if (id == Type::RUN_END_ENCODED) {
    return spell(out, *as<arrow::RunEndEncodedArray>(array).values(),
                 arrow::ree_util::FindPhysicalIndex(*array.data(), i, array.offset()));
  }
  if (arrow::is_union(id)) {
    const auto& choices = as<arrow::UnionArray>(array);
    const bool is_dense = id == Type::DENSE_UNION;
    return spell(out, *choices.field(choices.child_id(i)),
                 is_dense ? as<arrow::DenseUnionArray>(array).value_offset(i) : i);
  }
  if (id != Type::EXTENSION) return std::nullopt;
  const arrow::Array& storage = *as<arrow::ExtensionArray>(array).storage();
  if (!is_uuid(*array.type())) return spell(out, storage, i);
  out.append(json::format_uuid(as<arrow::FixedSizeBinaryArray>(storage).GetView(i)));
  return CellKind::Plain;
}

}  // namespace

double float_at(const arrow::Array& array, std::int64_t i) {
  if (array.type_id() == Type::DOUBLE) return value_at<double>(array, i);
  if (array.type_id() == Type::FLOAT) return value_at<float>(array, i);
  return arrow::util::Float16::FromBits(value_at<std::uint16_t>(array, i)).ToDouble();
}

CellKind spell(Buffer& out, const arrow::Array& array, std::int64_t i) {
  const Type::type id = array.type_id();
  if (array.IsNull(i)) return CellKind::Null;
  if (const std::optional<CellKind> kind = spell_indirect(out, array, i)) return *kind;
  const auto spell_bytes = [&](const auto& bytes) {
    out.append(has_strings(id) ? bytes.GetView(i) : json::escape_bytes(bytes.GetView(i)));
  };
  const auto spell_integer = [&]<class T>(T) { out.append(std::to_string(value_at<T>(array, i))); };
  if (visit_bytes(array, spell_bytes)) return CellKind::Plain;
  if (visit_integer(id, spell_integer) || spell_nested(out, array, i)) return CellKind::Literal;
  if (arrow::is_floating(id)) {
    const double number = float_at(array, i);
    if (id == Type::FLOAT || !std::isfinite(number)) {
      out.append(fmt::format("{}", static_cast<float>(number)));
    } else {
      append_number(out, number);
    }
    return std::isfinite(number) ? CellKind::Literal : CellKind::Plain;
  }
  if (id == Type::BOOL) {
    out.append(as<arrow::BooleanArray>(array).Value(i) ? "true" : "false");
  } else if (arrow::is_decimal(id)) {
    out.append(decimal_at(array, i));
  } else if (arrow::is_interval(id)) {
    out.append(check(array.GetScalar(i))->ToString());
  } else {
    out.append(temporal_at(array, i));
  }
  const bool is_literal = id == Type::BOOL || id == Type::DURATION || arrow::is_decimal(id);
  return is_literal ? CellKind::Literal : CellKind::Plain;
}

}  // namespace stillwell::detail::columnar
