#pragma once

#include <array>
#include <concepts>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "stillwell/core/fields.hpp"
#include "stillwell/core/value.hpp"

namespace stillwell {

/// Describes how `T` is stored, so that a program without `T` can read it. See docs/format.md.
template <class T>
Value schema_of();

namespace detail {

template <class T>
Value compound_schema(const std::optional<T>* /*type*/) {
  return Value::list({"optional", schema_of<T>()});
}

template <class T, std::size_t N>
Value compound_schema(const std::array<T, N>* /*type*/) {
  return Value::list({"array", N, schema_of<T>()});
}

template <class First, class Second>
Value compound_schema(const std::pair<First, Second>* /*type*/) {
  return Value::object({{"first", schema_of<First>()}, {"second", schema_of<Second>()}});
}

template <class T>
Value compound_schema(const T* /*type*/) {
  static_assert(
      requires(const T all) { all.size(), typename T::value_type{}; },
      "a field is a number, bool, enum, Time, Duration or string; an optional, pair, array, Ring "
      "or standard container of fields; or a struct with STILLWELL_FIELDS");
  if constexpr (requires { typename T::mapped_type; }) {
    return Value::list(
        {"map", schema_of<typename T::key_type>(), schema_of<typename T::mapped_type>()});
  } else {
    return Value::list({schema_of<typename T::value_type>()});
  }
}

/// Reads a stored state by its schema. Throws `StoreError` if the bytes do not fit it.
Value decode_fields(const Value& schema, std::string_view bytes);

/// Converts a state to a schema that has gained fields, which take their values from the state
/// `fresh`. Returns nothing if the schemas differ in any other way.
std::optional<std::string> with_added_fields(const Value& from, std::string_view bytes,
                                             const Value& to, std::string_view fresh);

}  // namespace detail

template <class T>
Value schema_of() {
  if constexpr (HasFields<T>) {
    Value schema = Value::object({});
    const T object{};
    detail::for_each_field(object, [&]<class Field>(const char* name, const Field&) {
      schema.set(name, schema_of<Field>());
    });
    return schema;
  } else if constexpr (std::same_as<T, bool>) {
    return "bool";
  } else if constexpr (std::is_enum_v<T>) {
    return schema_of<std::underlying_type_t<T>>();
  } else if constexpr (std::integral<T>) {
    return (std::is_signed_v<T> ? "int" : "uint") + std::to_string(8 * sizeof(T));
  } else if constexpr (std::same_as<T, double> || std::same_as<T, float>) {
    return "float" + std::to_string(8 * sizeof(T));
  } else if constexpr (std::same_as<T, Time>) {
    return "time";
  } else if constexpr (std::same_as<T, Duration>) {
    return "duration";
  } else if constexpr (std::same_as<T, std::string>) {
    return "text";
  } else {
    return detail::compound_schema(static_cast<const T*>(nullptr));
  }
}

}  // namespace stillwell
