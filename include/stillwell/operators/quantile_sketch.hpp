#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "stillwell/core/fields.hpp"

namespace stillwell::detail {

/// Some of a stream's values, each with bounds on its rank, as in Greenwald and Khanna's summary.
/// It only compares values, so their sign, unit and offset do not matter.
///
/// Between two neighbours lie the values that were dropped. If a values are known to be under such
/// a gap and b over it, it spans at most 2 * error * sqrt(a * b) ranks, so gaps are narrowest in
/// the tails. New values only add to a and b. A merge adds up the a's, the b's and the gaps, which
/// keeps the rule by the Cauchy-Schwarz inequality. So only `shrink` raises `error`.
struct QuantileSketch {
  /// Distinct and sorted. The smallest and the largest are never dropped.
  std::vector<double> values;
  /// For each, bounds on how many values are less than it, and on how many are not greater.
  std::vector<std::int64_t> most_below;
  std::vector<std::int64_t> least_through;
  /// The newest values, sorted. They join the others in batches, and are not in those counts.
  std::vector<double> recent;
  /// The q-quantile is off by at most error * sqrt(q * (1 - q)) of all values, plus one.
  double error = 0;
  STILLWELL_FIELDS(values, most_below, least_through, recent, error)

  /// `size` is how many values to keep. A quarter as many more are recent.
  void add(double x, std::size_t size);
  void merge(const QuantileSketch& other, std::size_t size);

  [[nodiscard]] std::int64_t count() const;
  /// As NumPy's `quantile` while `error` is 0, and after that one of the values. Missing if empty.
  [[nodiscard]] double quantile(double q) const;

  /// Throws `StoreError` unless the values are sorted and their ranks agree with that.
  void check(std::size_t size) const;

 private:
  struct Entry {
    double value;
    std::int64_t most_below;
    std::int64_t least_through;
  };

  /// The bounds for a number that lies just under `values[i]`, or over all if i is their size.
  [[nodiscard]] std::int64_t most_under(std::size_t i) const {
    return i < values.size() ? most_below[i] : least_under(i);
  }
  [[nodiscard]] std::int64_t least_under(std::size_t i) const {
    return i == 0 ? 0 : least_through[i - 1];
  }
  [[nodiscard]] Entry entry(std::size_t i) const {
    return {values[i], most_below[i], least_through[i]};
  }
  void set(std::size_t i, const Entry& entry);
  void resize(std::size_t entries);

  /// The best estimate of the value at a rank, which counts from 0.
  [[nodiscard]] double at(std::int64_t rank) const;
  void absorb_recent();
  void shrink(std::size_t size);
  void drop(std::size_t entries);
};

}  // namespace stillwell::detail
