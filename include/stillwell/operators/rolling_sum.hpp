#pragma once

#include "stillwell/core/chain.hpp"
#include "stillwell/operators/summaries.hpp"
#include "stillwell/operators/window.hpp"

namespace stillwell {

/// The sum of a window.
class RollingSum : public detail::Rolling<RollingSum, WindowParams, detail::Window<detail::Sum>> {
 public:
  static const Declaration<Params>& declaration();
  explicit RollingSum(const Params& params) : Rolling(params) {}

  /// The sum of equal values rounds differently from row to row, which a detector would notice.
  [[nodiscard]] double result(const State& window) const {
    if (!window.is_constant()) return window.summary().sum;
    return window.last() * static_cast<double>(window.size());
  }
  [[nodiscard]] detail::Statistic statistic() const { return {detail::Statistic::Kind::Sum}; }
};

}  // namespace stillwell
