#pragma once

#include "stillwell/operators/window.hpp"

namespace stillwell {

/// The sum of a window.
class RollingSum
    : public detail::Rolling<RollingSum, WindowParams, detail::Window<detail::PlainSum>> {
 public:
  static const Declaration<Params>& declaration();
  explicit RollingSum(const Params& params) : Rolling(params) {}

  /// A constant window is special-cased: a detector would notice its sum's varying rounding error.
  [[nodiscard]] double result(const State& window) const {
    if (!window.is_constant()) return window.summary().sum;
    return window.last() * static_cast<double>(window.size());
  }
  [[nodiscard]] detail::Statistic statistic() const { return {detail::Statistic::Kind::Sum}; }
};

}  // namespace stillwell
