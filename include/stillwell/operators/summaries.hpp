#pragma once

#include <algorithm>
#include <limits>

#include "stillwell/core/missing.hpp"

// Mergeable summaries for `Window`. operators/sliding.cpp has their SIMD equivalents.

namespace stillwell::detail {

struct PlainSum {
  double sum = 0;

  void add(double x, double /*origin*/) { sum += x; }
  [[nodiscard]] PlainSum merged(const PlainSum& other) const { return {sum + other.sum}; }
};

struct Least {
  double value = std::numeric_limits<double>::infinity();

  void add(double x, double /*origin*/) { value = std::min(value, x); }
  [[nodiscard]] Least merged(const Least& other) const { return {std::min(value, other.value)}; }
};

struct Greatest {
  double value = -std::numeric_limits<double>::infinity();

  void add(double x, double /*origin*/) { value = std::max(value, x); }
  [[nodiscard]] Greatest merged(const Greatest& other) const {
    return {std::max(value, other.value)};
  }
};

/// The sum of squared deviations from the mean, by Welford's update and Chan's merge. Values are
/// measured from `origin`, so a large common offset costs no digits. Only squares are added, so
/// the sum is never negative, and it is exactly 0 for equal values.
struct Spread {
  double count = 0;
  double mean = 0;
  double squares = 0;

  void add(double x, double origin) {
    const double share = 1 / (count + 1);
    const double deviation = (x - origin) - mean;
    mean += deviation * share;
    squares += (count * share) * deviation * deviation;
    ++count;
  }

  /// `*this` must not be empty.
  [[nodiscard]] Spread merged(const Spread& other) const {
    const double share = other.count / (count + other.count);
    const double gap = other.mean - mean;
    return {count + other.count, mean + (gap * share),
            squares + other.squares + ((count * share) * gap * gap)};
  }

  /// Missing unless there are more than `ddof` values, or if the squares have overflowed.
  [[nodiscard]] double variance(double ddof) const {
    return count > ddof && !is_missing(squares) ? squares / (count - ddof) : kMissing;
  }
};

}  // namespace stillwell::detail
