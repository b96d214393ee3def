#pragma once

#include "stillwell/operators/kept_value.hpp"

namespace stillwell {

struct LastParams {};

/// The latest value that was not missing.
class Last : public detail::KeptValue<Last, LastParams> {
 public:
  static constexpr detail::TextUse kTextUse = detail::TextUse::KeepsLast;

  static const Declaration<Params>& declaration();
  explicit Last(Params params = {}) : KeptValue(params) {}

  static double choose(double /*kept*/, double x) { return x; }
};

}  // namespace stillwell
