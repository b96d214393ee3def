#pragma once

#include <cmath>

#include "stillwell/core/chain.hpp"

namespace stillwell::detail {

/// The base of the operators that keep one of their values. `Op::choose(kept, x)` returns the value
/// to keep. `kept` is NaN before the first value.
template <class Op, class Params>
class KeptValue : public BuiltIn<Op, Params> {
 public:
  struct State {
    double value = kMissing;
    STILLWELL_FIELDS(value)
  };

  explicit KeptValue(Params params) : BuiltIn<Op, Params>(params) {}

  double update(State& state, double x) const { return state.value = Op::choose(state.value, x); }
  void merge(State& into, const State& other) const {
    if (!is_missing(other.value)) update(into, other.value);
  }

  void check(const State& state) const {
    require(!std::isinf(state.value), "value must be finite, or NaN if there is none");
  }
};

}  // namespace stillwell::detail
