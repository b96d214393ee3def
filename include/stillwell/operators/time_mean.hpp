#pragma once

#include "stillwell/core/chain.hpp"
#include "stillwell/operators/signal_area.hpp"

namespace stillwell {

struct TimeMeanParams {
  IntegralMethod method = IntegralMethod::Trapezoid;
  Extent max_gap{};
};

/// The time-weighted mean of a signal.
class TimeMean : public detail::BuiltIn<TimeMean, TimeMeanParams> {
 public:
  using Method = IntegralMethod;
  using State = detail::SignalArea;

  static const Declaration<Params>& declaration();
  explicit TimeMean(Params params = {})
      : OperatorBase(params), signal_(detail::interpolation_for(params.method, params.max_gap)) {}

  double update(State& state, double x, Time time) const {
    return state.extend(signal_, x, time) ? current(state) : kMissing;
  }

  [[nodiscard]] detail::Interpolation interpolation() const { return signal_; }
  [[nodiscard]] bool needs_time() const { return true; }
  [[nodiscard]] Time clock(const State& state) const { return state.time; }
  [[nodiscard]] Value derived(const State& state) const {
    return Value::object({{"value", state.time == kNoTime ? kMissing : current(state)}});
  }
  void check(const State& state) const { state.check(); }

 private:
  static double current(const State& state) {
    return state.seconds > 0 ? state.value() / state.seconds : state.last;
  }

  detail::Interpolation signal_;
};

}  // namespace stillwell
