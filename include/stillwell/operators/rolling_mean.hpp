#pragma once

#include "stillwell/core/chain.hpp"
#include "stillwell/operators/summaries.hpp"
#include "stillwell/operators/window.hpp"

namespace stillwell {

/// The mean of a window.
class RollingMean : public Rolling<RollingMean, WindowParams, Sum> {
 public:
  static const Declaration<Params>& declaration();
  explicit RollingMean(const Params& params) : Rolling(params) {}

  [[nodiscard]] double result(const Sum& window, double rows) const { return window.sum / rows; }
};

}  // namespace stillwell
