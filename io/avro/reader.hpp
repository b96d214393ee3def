#pragma once

#include <string_view>

#include "io/avro/schema.hpp"
#include "stillwell/core/buffer.hpp"

namespace stillwell::detail::avro {

/// JSON has no NaN. To any other reader this is a null, and `Datum` knows it by its white space.
inline constexpr std::string_view kNanJson = "null\t";
/// The white space after a number of `Spelling::Wide`.
inline constexpr char kWideMark = '\t';

/// Appends the JSON of one value in Avro's binary encoding. A union's value has its `Spelling`,
/// bytes give a character for each byte, and an infinity gives 1e999. Throws `InputError` if the
/// bytes are damaged. Time and memory are bounded by their size, whatever lengths they declare.
void append_as_json(Buffer& out, const Type& type, std::string_view bytes);

}  // namespace stillwell::detail::avro
