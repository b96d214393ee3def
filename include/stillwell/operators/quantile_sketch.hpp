#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "stillwell/core/fields.hpp"

namespace stillwell::detail {

/// Some of a stream's values, each with bounds on its rank, as in Greenwald and Khanna's summary.
/// It only compares values, so their sign, unit and offset do not matter.
///
/// Dropped values lie in the gaps between kept ones. The gap invariant: a gap with a values known
/// to be below it and b above it spans at most 2 * error * sqrt(a * b) ranks, so gaps are narrowest
/// in the tails. New values only increase a and b. A merge sums a, b and the gaps, which preserves
/// the invariant by the Cauchy-Schwarz inequality. So only `shrink` raises `error`.
struct QuantileSketch {
  /// Distinct and sorted. The smallest and the largest are never dropped.
  std::vector<double> values;
  /// For each value v: an upper bound on count(x < v), and a lower bound on count(x <= v).
  std::vector<std::int64_t> most_below;
  std::vector<std::int64_t> least_through;
  /// A sorted buffer of the newest values, merged in batches. The bounds above exclude them.
  std::vector<double> recent;
  /// The q-quantile is off by at most error * sqrt(q * (1 - q)) of all values, plus one.
  double error = 0;
  STILLWELL_FIELDS(values, most_below, least_through, recent, error)

  /// `size` is the number of values to keep. `recent` buffers up to `size / 4` more.
  void add(double x, std::size_t size);
  void merge(const QuantileSketch& other, std::size_t size);

  [[nodiscard]] std::int64_t count() const {
    return least_under(values.size()) + std::ssize(recent);
  }
  /// Matches NumPy's `quantile` while `error` is 0; later, one of the values. Missing if empty.
  [[nodiscard]] double quantile(double q) const;

  /// Throws `StoreError` unless the values are sorted and their rank bounds are consistent.
  void check(std::size_t size) const;

 private:
  struct Entry {
    double value;
    std::int64_t most_below;
    std::int64_t least_through;
  };

  /// Rank bounds for a number just below `values[i]`, or above all values if `i` is the size.
  [[nodiscard]] std::int64_t most_under(std::size_t i) const {
    return i < values.size() ? most_below[i] : least_under(i);
  }
  [[nodiscard]] std::int64_t least_under(std::size_t i) const {
    return i == 0 ? 0 : least_through[i - 1];
  }
  [[nodiscard]] Entry entry(std::size_t i) const {
    return {values[i], most_below[i], least_through[i]};
  }
  void set(std::size_t i, const Entry& entry) {
    values[i] = entry.value;
    most_below[i] = entry.most_below;
    least_through[i] = entry.least_through;
  }
  void resize(std::size_t entries) {
    values.resize(entries);
    most_below.resize(entries);
    least_through.resize(entries);
  }

  /// The best estimate of the value at a rank, which counts from 0.
  [[nodiscard]] double at(std::int64_t rank) const;
  void absorb_recent();
  void shrink(std::size_t size);
  void drop(std::size_t entries);
};

}  // namespace stillwell::detail
