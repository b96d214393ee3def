#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include <fmt/format.h>

#include "stillwell/core/declaration.hpp"

// What the models that learn from rows of features have in common.

namespace stillwell::detail {

/// Squares of larger numbers would overflow as they add up.
inline constexpr double kLargest = 1e145;

inline bool is_usable(double x) { return std::abs(x) <= kLargest; }

/// Whether a loaded count can go on counting, or be added to another.
inline bool is_count(std::int64_t count) { return count >= 0 && count < (std::int64_t{1} << 62); }

inline bool all_finite(const std::vector<double>& numbers) {
  return std::ranges::all_of(numbers, [](double x) { return std::isfinite(x); });
}

inline Value list_of(const std::vector<double>& numbers) {
  return Value::List(numbers.begin(), numbers.end());
}

/// Throws `UsageError` unless a row has the `known` number of features, or that is still 0.
template <class Op>
void expect_features(std::size_t found, std::size_t known) {
  if (known != 0 && found != known) {
    Op::declaration().info().refuse(
        fmt::format("expected {} features, as in earlier rows, but found {}", known, found));
  }
}

}  // namespace stillwell::detail
