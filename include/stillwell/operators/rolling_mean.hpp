#pragma once

#include "stillwell/core/chain.hpp"
#include "stillwell/operators/summaries.hpp"
#include "stillwell/operators/window.hpp"

namespace stillwell {

/// The mean of a window.
class RollingMean : public detail::Rolling<RollingMean, WindowParams, detail::Window<detail::Sum>> {
 public:
  static const Declaration<Params>& declaration();
  explicit RollingMean(const Params& params) : Rolling(params) {}

  /// The sum of equal values rounds differently from row to row, which a detector would notice.
  [[nodiscard]] double result(const State& window) const {
    if (window.is_constant()) return window.last();
    return window.summary().sum / static_cast<double>(window.size());
  }
  [[nodiscard]] detail::Statistic statistic() const { return {detail::Statistic::Kind::Mean}; }
};

}  // namespace stillwell
