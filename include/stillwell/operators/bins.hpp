#pragma once

#include <cstddef>
#include <vector>

#include "stillwell/core/fields.hpp"

namespace stillwell::detail {

/// Weights in adjoining bins. As in NumPy, a bin includes its left edge, and the last one its right
/// edge too. A bin between equal edges holds just that value. A bin's weight is taken to be spread
/// evenly over it.
struct Bins {
  /// Sorted, and one more than `counts`, unless both are empty.
  std::vector<double> edges;
  std::vector<double> counts;
  /// The weight under the first edge, and over the last.
  double underflow = 0;
  double overflow = 0;
  STILLWELL_FIELDS(edges, counts, underflow, overflow)

  /// Where a number lies among the weights.
  struct Place {
    /// -1 under the first edge, and the number of bins over the last.
    std::ptrdiff_t bin;
    /// The share of `total` that is under the number, or missing if that is 0.
    double rank;
    double total;
  };

  [[nodiscard]] Place place(double x) const;
  [[nodiscard]] double total() const;
  double& count(std::ptrdiff_t bin);
  void decay(double keep);

  /// Whether the bin holds one value alone.
  [[nodiscard]] bool is_point(std::ptrdiff_t bin) const;
  /// Gives `x` a bin of its own, by dividing one or going past the ends, and returns that bin.
  std::ptrdiff_t isolate(double x);
  /// Joins the neighbours with the least weight between them, until there are at most so many bins.
  void shrink(std::size_t most);
  /// Adds the other's weights. The edges become those of both.
  void merge(Bins other);

  /// Throws `StoreError` unless the edges are sorted and the weights are not negative.
  void check() const;

 private:
  [[nodiscard]] std::ptrdiff_t find(double x) const;
  /// The share of a bin's weight that is under `x`, which lies in it.
  [[nodiscard]] double share_under(std::ptrdiff_t bin, double x) const;
  /// Makes `x` an edge if it is none, and returns its first place among them.
  std::ptrdiff_t cut(double x);
  void cut_as(const Bins& other);
};

}  // namespace stillwell::detail
