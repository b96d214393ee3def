#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

#include "stillwell/core/fields.hpp"
#include "stillwell/core/value.hpp"

namespace stillwell {

/// Describes how `T` is stored, so that a program without `T` can read it. A schema is a type's
/// name, a list that holds the schema of its elements, or an object with the schema of each field.
template <class T>
Value schema_of() {
  if constexpr (HasFields<T>) {
    Value schema = Value::object({});
    const T object{};
    for_each_field(object, [&]<class Field>(const char* name, const Field&) {
      schema.set(name, schema_of<Field>());
    });
    return schema;
  } else if constexpr (std::same_as<T, bool>) {
    return "bool";
  } else if constexpr (std::same_as<T, std::int64_t>) {
    return "int64";
  } else if constexpr (std::same_as<T, double>) {
    return "float64";
  } else if constexpr (std::same_as<T, Time>) {
    return "time";
  } else if constexpr (std::same_as<T, std::string>) {
    return "text";
  } else {
    static_assert(
        requires { typename T::value_type; },
        "a field is a bool, int64_t, double, Time or string, a vector or Ring of fields, "
        "or a struct with STILLWELL_FIELDS");
    return Value::list({schema_of<typename T::value_type>()});
  }
}

/// Reads a stored state by its schema. Throws `StoreError` if the bytes do not fit it.
Value decode_state(const Value& schema, std::string_view bytes);

}  // namespace stillwell
