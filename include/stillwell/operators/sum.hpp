#pragma once

#include "stillwell/core/chain.hpp"
#include "stillwell/operators/total.hpp"

namespace stillwell {

struct SumParams {};

/// The sum of all values so far.
class Sum : public detail::BuiltIn<Sum, SumParams> {
 public:
  using State = detail::Total;

  static const Declaration<Params>& declaration();
  explicit Sum(Params params = {}) : OperatorBase(params) {}

  double update(State& state, double x) const {
    return state.add(x) ? state.sum + state.correction : kMissing;
  }
  void merge(State& into, const State& other) const { into.merge(other); }

  [[nodiscard]] Value derived(const State& state) const {
    return Value::object({{"value", state.sum + state.correction}});
  }
  void check(const State& state) const { state.check(); }
};

}  // namespace stillwell
