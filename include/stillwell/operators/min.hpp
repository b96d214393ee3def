#pragma once

#include "stillwell/operators/kept_value.hpp"

namespace stillwell {

struct MinParams {};

/// The smallest value so far.
class Min : public detail::KeptValue<Min, MinParams> {
 public:
  static const Declaration<Params>& declaration();
  explicit Min(Params params = {}) : KeptValue(params) {}

  static double choose(double kept, double x) { return kept < x ? kept : x; }
};

}  // namespace stillwell
