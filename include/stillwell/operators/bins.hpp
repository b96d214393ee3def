#pragma once

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <vector>

#include "stillwell/core/fields.hpp"

namespace stillwell::detail {

/// A weighted histogram. As in NumPy, a bin includes its left edge, and the last bin includes both.
/// A bin with equal edges holds a single value. Weight is assumed to be uniform within a bin.
struct Bins {
  /// Sorted. Has one more element than `counts`, unless both are empty.
  std::vector<double> edges;
  std::vector<double> counts;
  /// The weight below the first edge and above the last edge.
  double underflow = 0;
  double overflow = 0;
  STILLWELL_FIELDS(edges, counts, underflow, overflow)

  /// The position of a value in the histogram.
  struct Place {
    /// -1 below the first edge; `counts.size()` above the last edge.
    std::ptrdiff_t bin;
    /// The fraction of `total` below the value, or missing if `total` is 0.
    double rank;
    double total;
  };

  [[nodiscard]] Place place(double x) const;
  [[nodiscard]] double total() const {
    return std::accumulate(counts.begin(), counts.end(), underflow + overflow);
  }
  double& count(std::ptrdiff_t bin) {
    if (bin < 0) return underflow;
    return bin < std::ssize(counts) ? counts.begin()[bin] : overflow;
  }
  void decay(double keep);

  /// Whether the bin has zero width, and so holds a single value.
  [[nodiscard]] bool is_point(std::ptrdiff_t bin) const {
    return bin >= 0 && bin < std::ssize(counts) && edges.begin()[bin] == edges.begin()[bin + 1];
  }
  /// Returns a zero-width bin for `x`, splitting a bin or extending the range if necessary.
  std::ptrdiff_t isolate(double x);
  /// Merges the lightest pair of adjacent bins until at most `max_bins` remain.
  void shrink(std::size_t max_bins);
  /// Adds the weights of `other`. The result has the union of both sets of edges.
  void merge(Bins other);

  /// Throws `StoreError` unless the edges are sorted and the weights are not negative.
  void check() const;

 private:
  [[nodiscard]] std::ptrdiff_t find(double x) const {
    const auto first = std::ranges::lower_bound(edges, x);
    const std::ptrdiff_t i = first - edges.begin();
    return first != edges.end() && *first == x && i < std::ssize(counts) ? i : i - 1;
  }
  /// The fraction of a bin's weight below `x`, which must lie in the bin.
  [[nodiscard]] double fraction_below(std::ptrdiff_t bin, double x) const;
  /// Inserts `x` as an edge unless it is one already, and returns its first index in `edges`.
  std::ptrdiff_t cut(double x);
  void add_edges_of(const Bins& other);
};

}  // namespace stillwell::detail
