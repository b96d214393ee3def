#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "stillwell/core/ring.hpp"
#include "stillwell/operators/decay.hpp"

namespace stillwell::detail {

struct Pair {
  double x = 0;
  double y = 0;
  STILLWELL_FIELDS(x, y)

  /// Whether both are present, and so small that no product of two differences overflows.
  [[nodiscard]] bool is_usable() const { return std::abs(x) <= 1e150 && std::abs(y) <= 1e150; }
};

/// The weighted means, variances and covariance of pairs, in the form that `EwMoments` has.
struct Comoments {
  /// One of the pairs, and the means minus it.
  Pair last{};
  Pair offset{};
  /// Without bias.
  double var_x = 0;
  double var_y = 0;
  double cov_xy = 0;
  double weight = 0;
  /// 1 - sum(w^2) / sum(w)^2.
  double bias_factor = 0;
  STILLWELL_FIELDS(last, offset, var_x, var_y, cov_xy, weight, bias_factor)

  void add(Pair pair, Decay decay = {}, bool adjust = true);
  void merge(const Comoments& other);

  /// Missing unless both vary.
  [[nodiscard]] double correlation() const;

  /// Throws `StoreError` unless the numbers are finite, and none is negative that cannot be.
  void check() const;

 private:
  void blend(const Comoments& other, Decay shares);
};

/// Pairs in a window, and their moments. As in `Window`, the older part keeps the moments of every
/// suffix, so nothing is ever subtracted. Each suffix is measured from a pair of its own.
struct PairWindow {
  Ring<Pair> values;
  /// Empty in a window of so many rows.
  Ring<Time> times;
  /// How many pairs the older part has. It decides the order of additions, so it is state.
  std::int64_t split = 0;
  STILLWELL_FIELDS(values, times, split)

  /// The caller adds the time, if there is one.
  void push(Pair pair, std::size_t capacity);
  void pop();
  [[nodiscard]] Comoments summary() const;
  void rebuild();

 private:
  void resplit(std::size_t older);

  /// At n, the moments of the last n + 1 pairs of the older part.
  std::vector<Comoments> older_;
  Comoments newer_;
};

}  // namespace stillwell::detail
