#pragma once

#include <cmath>
#include <cstdint>
#include <optional>

#include "stillwell/core/chain.hpp"
#include "stillwell/operators/summaries.hpp"
#include "stillwell/operators/window.hpp"

namespace stillwell {

struct RollingStdParams {
  Extent window{};
  bool center = false;
  std::optional<std::int64_t> min_periods{};
  std::int64_t max_rows = kDefaultMaxRows;
  std::int64_t ddof = 1;
};

/// The standard deviation of a window.
class RollingStd : public Rolling<RollingStd, RollingStdParams, Spread> {
 public:
  static const Declaration<Params>& declaration();
  explicit RollingStd(const Params& params) : Rolling(params) {}

  [[nodiscard]] double result(const State& window) const {
    const Spread spread = window.summary();
    const double freedom = spread.count - static_cast<double>(params().ddof);
    return freedom > 0 ? std::sqrt(spread.squares / freedom) : kMissing;
  }
};

}  // namespace stillwell
