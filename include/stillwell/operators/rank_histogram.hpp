#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "stillwell/core/fields.hpp"

namespace stillwell::detail {

/// Counts values in sorted, disjoint bins that fit themselves to the data. Until there are more
/// distinct values than bins, each bin is one value and every rank is exact.
struct RankHistogram {
  /// Each bin's smallest and largest value, and how many values it and the bins before it have.
  std::vector<double> low;
  std::vector<double> high;
  std::vector<std::int64_t> through;
  STILLWELL_FIELDS(low, high, through)

  /// Bounds on how many values lie below a number, and on how many lie at or below it.
  struct Rank {
    std::int64_t least_below;
    std::int64_t most_through;
  };

  /// Past `most_bins`, the two neighbours with the fewest values between them become one.
  void add(double x, std::size_t most_bins);

  [[nodiscard]] std::int64_t total() const { return through.empty() ? 0 : through.back(); }
  [[nodiscard]] Rank rank(double x) const;

  /// Throws `StoreError` unless the bins are sorted, disjoint and not empty.
  void check() const;

 private:
  [[nodiscard]] std::size_t first_reaching(double x) const;
  [[nodiscard]] std::int64_t before(std::size_t bin) const {
    return bin == 0 ? 0 : through[bin - 1];
  }
};

}  // namespace stillwell::detail
