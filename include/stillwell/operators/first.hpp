#pragma once

#include <cmath>

#include "stillwell/operators/kept_value.hpp"

namespace stillwell {

struct FirstParams {};

/// The first value that was not missing.
class First : public detail::KeptValue<First, FirstParams> {
 public:
  static constexpr detail::TextUse kTextUse = detail::TextUse::KeepsFirst;

  static const Declaration<Params>& declaration();
  explicit First(Params params = {}) : KeptValue(params) {}

  static double choose(double kept, double x) { return std::isnan(kept) ? x : kept; }
};

}  // namespace stillwell
