#pragma once

#include <array>
#include <cstddef>
#include <string_view>
#include <type_traits>

/// Lists a struct's fields, once. The list drives the stored bytes, cereal archives, the schema
/// and everything that shows a state. Leave out caches that can be rebuilt; if the struct has a
/// `void rebuild()`, it is called after every load. Put the macro below the fields.
#define STILLWELL_FIELDS(...)                                             \
  static constexpr std::string_view field_list() { return #__VA_ARGS__; } \
  [[nodiscard]] auto with_fields() {                                      \
    return [&](auto&& use_all) { use_all(__VA_ARGS__); };                 \
  }                                                                       \
  [[nodiscard]] auto with_fields() const {                                \
    return [&](auto&& use_all) { use_all(__VA_ARGS__); };                 \
  }

namespace stillwell {

template <class T>
concept HasFields = requires(T& object) { object.with_fields(); };

namespace detail {

/// `T`'s field list, with a zero in place of each comma and space.
template <class T>
inline constexpr auto kFieldText = [] {
  std::array<char, T::field_list().size() + 1> text{};
  for (std::size_t i = 0; i + 1 < text.size(); ++i) {
    const char c = T::field_list()[i];
    text[i] = (c == ',' || c == ' ') ? '\0' : c;
  }
  return text;
}();

template <class T>
inline constexpr auto kFieldNames = [] {
  std::array<const char*, (kFieldText<T>.size() / 2) + 1> names{};
  std::size_t count = 0;
  for (std::size_t i = 0; i < kFieldText<T>.size(); ++i) {
    const bool starts = kFieldText<T>[i] != '\0' && (i == 0 || kFieldText<T>[i - 1] == '\0');
    if (starts) names[count++] = &kFieldText<T>[i];
  }
  return names;
}();

template <class T>
const char* field_name(std::size_t index) {
  if constexpr (requires { T::field_name(index); }) {
    return T::field_name(index);
  } else {
    return kFieldNames<T>[index];
  }
}

template <HasFields T, class Visit>
void for_each_field(T& object, const Visit& visit) {
  object.with_fields()([&](auto&... fields) {
    [[maybe_unused]] std::size_t index = 0;
    (visit(detail::field_name<std::remove_const_t<T>>(index++), fields), ...);
  });
}

}  // namespace detail

}  // namespace stillwell
