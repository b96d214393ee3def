#pragma once

#include <cmath>
#include <cstdint>

#include "stillwell/core/operator.hpp"

namespace stillwell::detail {

/// Whether an indicator takes a value. The limit keeps sums and differences finite.
inline bool is_price(double x) { return std::abs(x) <= 1e140; }

/// TA-Lib's exponential average, which starts as the plain mean of its first `period` values.
class SeededAverage {
 public:
  static SeededAverage exponential(std::int64_t period) {
    return {period, 2 / static_cast<double>(period + 1)};
  }
  static SeededAverage wilder(std::int64_t period) {
    return {period, 1 / static_cast<double>(period)};
  }

  /// Adds the value of this `rank`, which counts from 1. A lower rank is ignored.
  void add(double& average, double x, std::int64_t rank) const {
    if (rank > period_) [[likely]] {
      blend(average, x);
    } else if (rank > 0) {
      average += (x - average) / static_cast<double>(rank);
    }
  }

  /// `add` for a rank past the period. The comparison keeps a constant series constant.
  void blend(double& average, double x) const {
    if (std::islessgreater(average, x)) [[likely]]
      average = (keep_ * average) + (alpha_ * x);
  }

 private:
  SeededAverage(std::int64_t period, double alpha)
      : period_(period), alpha_(alpha), keep_(1 - alpha) {}

  std::int64_t period_;
  double alpha_;
  double keep_;
};

/// Throws `StoreError` unless an indicator's count and numbers are valid.
void check_indicator(std::int64_t count, auto... numbers) {
  require(count >= 0 && count < std::int64_t{1} << 62, "count must be from 0 to 2^62");
  require(((std::abs(numbers) <= 1e160) && ...), "its numbers must be within 1e160 of 0");
}

}  // namespace stillwell::detail
