#pragma once

#include <cmath>

#include "stillwell/operators/rolling_var.hpp"

namespace stillwell {

/// The standard deviation of a window.
class RollingStd
    : public detail::Rolling<RollingStd, SpreadParams, detail::Window<detail::Spread>> {
 public:
  static const Declaration<Params>& declaration();
  explicit RollingStd(const Params& params) : Rolling(params) {}

  [[nodiscard]] double result(const State& window) const {
    return std::sqrt(window.summary().variance(static_cast<double>(params().ddof)));
  }
  [[nodiscard]] detail::Statistic statistic() const {
    return {detail::Statistic::Kind::Deviation, static_cast<double>(params().ddof)};
  }
};

}  // namespace stillwell
