#pragma once

#include "stillwell/operators/window.hpp"

namespace stillwell {

/// The greatest value in a window.
class RollingMax
    : public detail::Rolling<RollingMax, WindowParams, detail::Window<detail::Greatest>> {
 public:
  static const Declaration<Params>& declaration();
  explicit RollingMax(const Params& params) : Rolling(params) {}

  [[nodiscard]] double result(const State& window) const { return window.summary().value; }
  [[nodiscard]] detail::Statistic statistic() const { return {detail::Statistic::Kind::Greatest}; }
};

}  // namespace stillwell
