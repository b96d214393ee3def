#pragma once

#include <string>

#include "stillwell/core/cell.hpp"

namespace stillwell::detail {

/// A frame's cell of a type that no column has, such as a decimal, is held as a tagged literal.
/// Returns the number or text that stands for it, which may point into `storage`.
Cell untag(Literal literal, std::string& storage);

}  // namespace stillwell::detail
