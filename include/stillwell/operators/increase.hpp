#pragma once

#include <optional>

#include "stillwell/core/chain.hpp"
#include "stillwell/core/interpolation.hpp"
#include "stillwell/operators/total.hpp"

namespace stillwell {

struct IncreaseParams {
  std::optional<double> wrap{};
};

/// A counter's total increase, across resets.
class Increase : public detail::BuiltIn<Increase, IncreaseParams> {
 public:
  struct State : detail::Total {
    double last = 0;
    STILLWELL_FIELDS(count, sum, correction, last)
  };

  static const Declaration<Params>& declaration();
  explicit Increase(Params params = {}) : OperatorBase(params), counter_{params.wrap.value_or(0)} {}

  double update(State& state, double x) const {
    const double last = state.count == 0 ? x : state.last;
    state.last = counter_.settled(last, x);
    return state.add(counter_.gain(last, state.last)) ? state.sum + state.correction : kMissing;
  }

  [[nodiscard]] detail::Interpolation interpolation() const {
    return {.shape = detail::Interpolation::Shape::Counter, .counter = counter_};
  }
  [[nodiscard]] Value derived(const State& state) const {
    return Value::object({{"value", state.sum + state.correction}});
  }
  void check(const State& state) const {
    state.check();
    require(!is_missing(state.last), "last must be finite");
  }

 private:
  detail::CounterRule counter_;
};

}  // namespace stillwell
