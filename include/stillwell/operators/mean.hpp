#pragma once

#include "stillwell/core/chain.hpp"
#include "stillwell/operators/total.hpp"

namespace stillwell {

struct MeanParams {};

/// The average of all values so far.
class Mean : public detail::BuiltIn<Mean, MeanParams> {
 public:
  using State = detail::Total;

  static const Declaration<Params>& declaration();
  explicit Mean(Params params = {}) : OperatorBase(params) {}

  double update(State& state, double x) const { return state.add(x) ? state.mean() : kMissing; }
  void merge(State& into, const State& other) const { into.merge(other); }

  [[nodiscard]] Value derived(const State& state) const {
    return Value::object({{"mean", state.mean()}});
  }
  void check(const State& state) const { state.check(); }
};

}  // namespace stillwell
