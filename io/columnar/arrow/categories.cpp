#include "io/columnar/arrow/categories.hpp"

#include <charconv>

#include <arrow/compute/api_vector.h>

#include "io/columnar/arrow/append_cell.hpp"

namespace stillwell::detail::columnar {
namespace {

/// Numbers the values of both arrays in order of appearance.
std::shared_ptr<arrow::DictionaryArray> encode_both(const ArrayPtr& first, const ArrayPtr& second) {
  return check(arrow::compute::DictionaryEncode(check(arrow::Concatenate({first, second}))))
      .array_as<arrow::DictionaryArray>();
}

}  // namespace

bool is_ordered(const arrow::DataType& type) {
  return type.id() == arrow::Type::DICTIONARY && as<arrow::DictionaryType>(type).ordered();
}

bool has_categories(const arrow::DataType& type) {
  return is_ordered(type) || (type.id() == arrow::Type::DICTIONARY && type.bit_width() < 32);
}

// Each value is written as its length, a semicolon and its bytes.
ArrayPtr enum_categories(const arrow::Field& field) {
  constexpr const char* kKey = "_PL_ENUM_VALUES2";
  if (!is_ordered(*field.type()) || !field.HasMetadata() || !field.metadata()->Contains(kKey)) {
    return nullptr;
  }
  const TypePtr type = as<arrow::DictionaryType>(*field.type()).value_type();
  const std::unique_ptr<arrow::ArrayBuilder> builder = check(arrow::MakeBuilder(type));
  const std::string listed = check(field.metadata()->Get(kKey));
  for (std::string_view rest = listed; !rest.empty();) {
    std::size_t length = 0;
    const char* const end = std::from_chars(rest.data(), rest.data() + rest.size(), length).ptr;
    rest.remove_prefix(static_cast<std::size_t>(end - rest.data()));
    if (!rest.starts_with(';') || length >= rest.size() ||
        !append_cell(*builder, *type, rest.substr(1, length))) {
      return nullptr;
    }
    rest.remove_prefix(1 + length);
  }
  return check(builder->Finish());
}

ArrayPtr with_categories(const ArrayPtr& known, const ArrayPtr& more) {
  // Arrow cannot number nested values, and such a column is written without its dictionary.
  if (!known || more->num_fields() > 0 || more->type_id() == arrow::Type::EXTENSION ||
      known->Equals(more)) {
    return more;
  }
  return encode_both(known, more)->dictionary();
}

bool keeps_order(const ArrayPtr& whole, const ArrayPtr& part) {
  std::int64_t found = 0;
  const std::int64_t wanted = part ? part->length() : 0;
  for (std::int64_t i = 0; whole && i < whole->length() && found < wanted; ++i) {
    if (whole->RangeEquals(i, i + 1, found, part)) ++found;
  }
  return found == wanted;
}

std::vector<std::uint32_t> rows_outside(const ArrayPtr& categories, const ArrayPtr& values) {
  const auto encoded = encode_both(categories, values);
  const std::int64_t count = categories->length();
  std::vector<std::uint32_t> rows;
  for (std::int64_t i = count; i < encoded->length(); ++i) {
    if (encoded->IsValid(i) && encoded->GetValueIndex(i) >= count) {
      rows.push_back(static_cast<std::uint32_t>(i - count));
    }
  }
  return rows;
}

}  // namespace stillwell::detail::columnar
