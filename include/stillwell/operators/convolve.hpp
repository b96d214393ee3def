#pragma once

#include <cstddef>
#include <optional>
#include <span>

namespace stillwell::detail {

/// Computes the weighted sum of each window of `weights.size()` values that ends in `xs`. The rest
/// of the first window must precede `xs` in memory. Weights are oldest first, and each sum is added
/// in that order, so it is bit-identical to a plain loop's.
///
/// With `origin`, the value at that position in a window is first subtracted from all its values.
void convolve(std::span<const double> weights, std::optional<std::size_t> origin,
              std::span<const double> xs, double* results);

}  // namespace stillwell::detail
