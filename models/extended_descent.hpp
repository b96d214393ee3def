#pragma once

#include "stillwell/core/any_operator.hpp"

namespace stillwell::detail {

/// The type-erased form of a `GradientDescent` model that has `categorical` or `label_by`.
template <class Op>
AnyOperator extended_descent(const Op& op);

}  // namespace stillwell::detail
