#pragma once

#include <cmath>

#include "stillwell/operators/ew_spread.hpp"

namespace stillwell {

/// The exponentially weighted standard deviation.
class EwStd : public detail::EwSpread<EwStd> {
 public:
  static const Declaration<Params>& declaration();
  explicit EwStd(const Params& params) : EwSpread(params) {}

  static double result(double variance) { return std::sqrt(variance); }
};

}  // namespace stillwell
