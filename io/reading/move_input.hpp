#pragma once

#include "io/reading/input_position.hpp"

namespace stillwell::detail {

/// Where a stored position stands once it has been moved as it asks, if it does. That takes reading
/// the file's rows up to there. Throws `InputError` if the place is not the start of a row.
InputPosition resolve_position(const Value& stored);

}  // namespace stillwell::detail
