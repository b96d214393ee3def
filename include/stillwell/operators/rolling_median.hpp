#pragma once

#include "stillwell/core/chain.hpp"
#include "stillwell/operators/sorted_window.hpp"
#include "stillwell/operators/window.hpp"

namespace stillwell {

/// The median of a window.
class RollingMedian : public Rolling<RollingMedian, WindowParams, SortedWindow> {
 public:
  static const Declaration<Params>& declaration();
  explicit RollingMedian(const Params& params) : Rolling(params) {}

  [[nodiscard]] double result(const State& window) const { return window.sorted().median(); }
};

}  // namespace stillwell
