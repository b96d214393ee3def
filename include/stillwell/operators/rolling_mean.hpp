#pragma once

#include "stillwell/operators/window.hpp"

namespace stillwell {

/// The mean of a window.
class RollingMean
    : public detail::Rolling<RollingMean, WindowParams, detail::Window<detail::PlainSum>> {
 public:
  static const Declaration<Params>& declaration();
  explicit RollingMean(const Params& params) : Rolling(params) {}

  /// A constant window is special-cased: a detector would notice its sum's varying rounding error.
  [[nodiscard]] double result(const State& window) const {
    if (window.is_constant()) return window.last();
    return window.summary().sum / static_cast<double>(window.size());
  }
  [[nodiscard]] detail::Statistic statistic() const { return {detail::Statistic::Kind::Mean}; }
};

}  // namespace stillwell
