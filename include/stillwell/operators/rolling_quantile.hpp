#pragma once

#include <cstdint>
#include <optional>

#include "stillwell/core/chain.hpp"
#include "stillwell/operators/sorted_window.hpp"
#include "stillwell/operators/window.hpp"

namespace stillwell {

struct RollingQuantileParams {
  Extent window{};
  double q = 0.5;
  bool center = false;
  std::optional<std::int64_t> min_periods{};
  std::int64_t max_rows = kDefaultMaxRows;
};

/// A quantile of a window.
class RollingQuantile : public Rolling<RollingQuantile, RollingQuantileParams, SortedWindow> {
 public:
  static const Declaration<Params>& declaration();
  explicit RollingQuantile(const Params& params) : Rolling(params) {}

  [[nodiscard]] double result(const State& window) const {
    return window.sorted().quantile(params().q);
  }
};

}  // namespace stillwell
