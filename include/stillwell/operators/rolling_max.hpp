#pragma once

#include "stillwell/core/chain.hpp"
#include "stillwell/operators/summaries.hpp"
#include "stillwell/operators/window.hpp"

namespace stillwell {

/// The greatest value in a window.
class RollingMax
    : public detail::Rolling<RollingMax, WindowParams, detail::Window<detail::Greatest>> {
 public:
  static const Declaration<Params>& declaration();
  explicit RollingMax(const Params& params) : Rolling(params) {}

  [[nodiscard]] double result(const auto& window) const { return window.summary().value; }
};

}  // namespace stillwell
