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

  /// Whether both values are present and small enough that products of differences stay finite.
  [[nodiscard]] bool is_usable() const { return std::abs(x) <= 1e150 && std::abs(y) <= 1e150; }
};

/// The weighted means, variances and covariance of pairs, in the form that `EwMoments` has.
struct Comoments {
  /// A reference pair from the data, and the means relative to that pair.
  Pair last{};
  Pair offset{};
  /// Bias-corrected estimates.
  double var_x = 0;
  double var_y = 0;
  double cov_xy = 0;
  double weight = 0;
  /// 1 - sum(w^2) / sum(w)^2.
  double bias_factor = 0;
  STILLWELL_FIELDS(last, offset, var_x, var_y, cov_xy, weight, bias_factor)

  void add(Pair pair, Decay decay = {}, bool adjust = true);
  void merge(const Comoments& other);

  /// Missing unless both variances are positive.
  [[nodiscard]] double correlation() const;

  /// Throws `StoreError` unless all fields are finite and within their valid ranges.
  void check() const;

 private:
  void blend(const Comoments& other, Decay shares);
};

/// A sliding window of pairs and their moments. As in `Window`, the older part keeps the moments of
/// every suffix, so nothing is ever subtracted. Each suffix has its own reference pair.
struct PairWindow {
  Ring<Pair> values;
  /// Empty for a count-based window.
  Ring<Time> times;
  /// The size of the older part. Saved, because it determines the order of additions.
  std::int64_t split = 0;
  STILLWELL_FIELDS(values, times, split)

  /// The caller adds the time, if there is one.
  void push(Pair pair, std::size_t capacity);
  void pop() {
    values.pop_front();
    if (!times.empty()) times.pop_front();
    if (--split == 0) resplit(values.size());
  }
  [[nodiscard]] Comoments summary() const {
    if (split == 0) return {};
    Comoments all = older_[static_cast<std::size_t>(split) - 1];
    all.merge(newer_);
    return all;
  }
  void rebuild() {
    require(split >= (values.empty() ? 0 : 1) && static_cast<std::size_t>(split) <= values.size(),
            "split must count some of the values");
    resplit(static_cast<std::size_t>(split));
  }

 private:
  void resplit(std::size_t older);

  /// Element n holds the moments of the last n + 1 pairs of the older part.
  std::vector<Comoments> older_;
  Comoments newer_;
};

}  // namespace stillwell::detail
