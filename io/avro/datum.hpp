#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace stillwell::detail::avro {

/// A JSON value whose numbers keep their text, so that longs and decimals stay exact.
struct Datum {
  /// `Nan` is a null that may stand for a NaN. A `Literal` is a number, true or false.
  enum class Form : std::uint8_t { Null, Nan, Literal, String, Array, Object };

  /// Replaces this datum with a JSON object or array, reusing its memory. Throws `InputError`.
  void parse(std::string_view json);

  Form form = Form::Null;
  /// A string's content, or any other value's JSON.
  std::string text{};
  /// Its name, if it is a member of an object.
  std::string name{};
  std::vector<Datum> items{};
  /// Whether it is a number that `kWideMark` follows.
  bool is_wide = false;
};

}  // namespace stillwell::detail::avro
