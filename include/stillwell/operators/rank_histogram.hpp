#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "stillwell/core/fields.hpp"

namespace stillwell::detail {

/// Counts values in sorted, disjoint bins that fit themselves to the data. Until there are more
/// distinct values than bins, each bin is one value and every rank is exact.
struct RankHistogram {
  /// Each bin's smallest value, largest value and cumulative count.
  std::vector<double> low;
  std::vector<double> high;
  std::vector<std::int64_t> through;
  STILLWELL_FIELDS(low, high, through)

  /// Bounds on how many values lie below a number, and on how many lie at or below it.
  struct Rank {
    std::int64_t least_below;
    std::int64_t most_through;
  };

  /// Adds `x`. Beyond `max_bins`, merges the two adjacent bins with the smallest combined count.
  void add(double x, std::size_t max_bins);

  [[nodiscard]] std::int64_t total() const { return through.empty() ? 0 : through.back(); }
  [[nodiscard]] Rank rank(double x) const {
    const std::size_t bin = lower_bound_bin(x);
    const bool inside = bin < high.size() && low[bin] <= x;
    return {before(bin), before(bin + static_cast<std::size_t>(inside))};
  }

  /// Throws `StoreError` unless the bins are sorted, disjoint and not empty.
  void check() const;

 private:
  [[nodiscard]] std::size_t lower_bound_bin(double x) const;
  [[nodiscard]] std::int64_t before(std::size_t bin) const {
    return bin == 0 ? 0 : through[bin - 1];
  }
};

}  // namespace stillwell::detail
