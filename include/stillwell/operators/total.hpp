#pragma once

#include <cmath>
#include <cstdint>

#include "stillwell/core/operator.hpp"

namespace stillwell::detail {

/// A count and a compensated sum, whose error does not grow with the count.
struct Total {
  std::int64_t count = 0;
  double sum = 0;
  /// The accumulated rounding error of `sum`.
  double correction = 0;
  STILLWELL_FIELDS(count, sum, correction)

  /// A mean to twice a double's precision: `rough + rest`.
  struct Quotient {
    double rough;
    double rest;
  };

  /// Returns false and changes nothing if the sum would overflow, which would be permanent.
  [[nodiscard]] bool add(double x, std::int64_t values = 1) {
    // Knuth's two-sum finds the rounding error of an addition exactly, with no branch.
    const double next = sum + x;
    const double added = next - sum;
    const double error = (sum - (next - added)) + (x - added);
    if (is_missing(error)) return false;
    correction += error;
    sum = next;
    count += values;
    return true;
  }

  /// Throws `UsageError`, with nothing changed, if the sum would overflow.
  void merge(const Total& other) {
    if (!add(other.sum, other.count)) throw UsageError("cannot merge: the sum would overflow");
    correction += other.correction;
  }

  /// The quotient is corrected by its exact remainder, so a constant series has a constant mean.
  [[nodiscard]] Quotient precise_mean() const {
    const auto n = static_cast<double>(count);
    const double rough = sum / n;
    return {rough, (std::fma(-rough, n, sum) + correction) / n};
  }

  [[nodiscard]] double mean() const {
    const auto [rough, rest] = precise_mean();
    return rough + rest;
  }

  void check() const {
    require(count >= 0 && count < std::int64_t{1} << 62, "count must be from 0 to 2^62");
    require(!is_missing(sum) && !is_missing(correction), "sum and correction must be finite");
  }
};

}  // namespace stillwell::detail
