#pragma once

#include "stillwell/operators/ew_spread.hpp"

namespace stillwell {

/// The exponentially weighted variance.
class EwVar : public detail::EwSpread<EwVar> {
 public:
  static const Declaration<Params>& declaration();
  explicit EwVar(const Params& params) : EwSpread(params) {}

  static double result(double variance) { return variance; }
};

}  // namespace stillwell
