#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "stillwell/core/fields.hpp"

namespace stillwell::detail {

/// Learns by what factor a sum of a detector's scores varies more than its model assumes.
///
/// A detector assumes independent scores with a variance of 1. If they are correlated or have heavy
/// tails, its log likelihood ratio is too large by their long-run variance, so it divides its
/// evidence by `factor()` (the magnitude adjustment of Pauli, Racugno and Ventura, 2011).
///
/// The estimate is Allan's variance: half the mean square of the difference between adjacent
/// blocks of 1, 2, 4 and so on rows. It needs no mean, and a real change disturbs only one or two
/// differences at each scale, which are clipped. So a change does not hide itself or the next one.
struct LongRunVariance {
  struct Scale {
    /// The last whole block's sum, over the square root of its length.
    double block = 0;
    double variance = 0;
    STILLWELL_FIELDS(block, variance)
  };

  std::int64_t count = 0;
  /// The scale at index i has blocks of 2^i rows.
  std::vector<Scale> scales{};
  /// The result as of the last refresh.
  double estimate = 1;
  STILLWELL_FIELDS(count, scales, estimate)

  /// `score` must be bounded. The factor stays as it is unless `may_refresh`.
  void add(double score, bool may_refresh = true);
  /// At least 1, and exactly 1 unless the scores show otherwise.
  [[nodiscard]] double factor() const { return estimate; }
  void check() const;

 private:
  [[nodiscard]] double differences(std::size_t scale) const;
  void refresh();
};

/// The long-run variances of a detector's scores, which show correlation, and of the scores' sizes,
/// which show heavy tails and clustered volatility.
struct Dependence {
  LongRunVariance level;
  LongRunVariance spread;
  STILLWELL_FIELDS(level, spread)

  /// The larger of the two factors, where only `spread_share` of the spread's excess counts.
  [[nodiscard]] double factor(double spread_share) const {
    return std::max(level.factor(), 1 + (spread_share * (spread.factor() - 1)));
  }
  void check() const {
    level.check();
    spread.check();
  }
};

}  // namespace stillwell::detail
