#pragma once

#include "io/reading/input_position.hpp"

namespace stillwell::detail {

/// Decodes a stored position and applies its pending move, if any, by reading the file up to the
/// target. Throws `InputError` if the target is not the start of a row.
InputPosition resolve_position(const Value& stored);

}  // namespace stillwell::detail
