#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include <fmt/format.h>

#include "stillwell/core/declaration.hpp"

// Numeric helpers and input checks that the models share.

namespace stillwell::detail {

/// Squares of larger numbers would overflow as they add up.
inline constexpr double kLargest = 1e145;

inline bool is_usable(double x) { return std::abs(x) <= kLargest; }

/// Whether a loaded count can be incremented, or added to another, without overflow.
inline bool is_count(std::int64_t count) { return count >= 0 && count < (std::int64_t{1} << 62); }

/// The number of entries in one triangle of an n by n matrix, including the diagonal.
constexpr std::size_t triangle(std::size_t n) { return n * (n + 1) / 2; }

inline bool all_finite(std::span<const double> numbers) {
  return std::ranges::all_of(numbers, [](double x) { return std::isfinite(x); });
}

inline Value list_of(const std::vector<double>& numbers) {
  return Value::List(numbers.begin(), numbers.end());
}

/// Throws `UsageError` if `found` differs from the `known` number of features (0 if unknown).
template <class Op>
void expect_features(std::size_t found, std::size_t known) {
  if (known != 0 && found != known) {
    Op::declaration().info().refuse(
        fmt::format("expected {} features, as in earlier rows, but found {}", known, found));
  }
}

}  // namespace stillwell::detail
