#pragma once

#include "stillwell/operators/window.hpp"

namespace stillwell {

/// The least value in a window.
class RollingMin : public detail::Rolling<RollingMin, WindowParams, detail::Window<detail::Least>> {
 public:
  static const Declaration<Params>& declaration();
  explicit RollingMin(const Params& params) : Rolling(params) {}

  [[nodiscard]] double result(const State& window) const { return window.summary().value; }
  [[nodiscard]] detail::Statistic statistic() const { return {detail::Statistic::Kind::Least}; }
};

}  // namespace stillwell
