#pragma once

#include <chrono>

#include "stillwell/core/chain.hpp"
#include "stillwell/operators/signal_area.hpp"

namespace stillwell {

struct IntegralParams {
  Extent per = std::chrono::seconds{1};
  IntegralMethod method = IntegralMethod::Trapezoid;
  Extent max_gap{};
};

/// The integral of a signal over time.
class Integral : public detail::BuiltIn<Integral, IntegralParams> {
 public:
  using Method = IntegralMethod;
  using State = detail::SignalArea;

  static const Declaration<Params>& declaration();
  explicit Integral(Params params = {})
      : OperatorBase(params),
        signal_(detail::interpolation_for(params.method, params.max_gap)),
        unit_seconds_(std::chrono::duration<double>{params.per.duration()}.count()) {}

  double update(State& state, double x, Time time) const {
    return state.extend(signal_, x, time) ? state.value() / unit_seconds_ : kMissing;
  }

  [[nodiscard]] detail::Interpolation interpolation() const { return signal_; }
  [[nodiscard]] bool needs_time() const { return true; }
  [[nodiscard]] Time clock(const State& state) const { return state.time; }
  [[nodiscard]] Value derived(const State& state) const {
    return Value::object({{"value", state.value() / unit_seconds_}});
  }
  void check(const State& state) const { state.check(); }

 private:
  detail::Interpolation signal_;
  double unit_seconds_;
};

}  // namespace stillwell
