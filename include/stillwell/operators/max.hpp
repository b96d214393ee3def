#pragma once

#include "stillwell/operators/kept_value.hpp"

namespace stillwell {

struct MaxParams {};

/// The largest value so far.
class Max : public detail::KeptValue<Max, MaxParams> {
 public:
  static const Declaration<Params>& declaration();
  explicit Max(Params params = {}) : KeptValue(params) {}

  static double choose(double kept, double x) { return kept > x ? kept : x; }
};

}  // namespace stillwell
