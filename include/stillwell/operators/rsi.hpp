#pragma once

#include <cmath>
#include <cstdint>

#include "stillwell/core/chain.hpp"
#include "stillwell/operators/seeded_average.hpp"

namespace stillwell {

struct RsiParams {
  std::int64_t window = 14;
};

/// Wilder's relative strength index.
class Rsi : public detail::BuiltIn<Rsi, RsiParams> {
 public:
  struct State {
    std::int64_t count = 0;
    double last = 0;
    /// The average rise and the average fall.
    double gain = 0;
    double loss = 0;
    STILLWELL_FIELDS(count, last, gain, loss)
  };

  static const Declaration<Params>& declaration();
  explicit Rsi(Params params = {})
      : OperatorBase(params), average_(detail::SeededAverage::wilder(params.window)) {}

  double update(State& state, double x) const {
    if (!detail::is_price(x)) return kMissing;
    const double change = x - state.last;
    // max(change, 0), without a branch that prices would make unpredictable.
    const double rise = (change + std::abs(change)) / 2;
    average_.add(state.gain, rise, state.count);
    average_.add(state.loss, rise - change, state.count);
    state.last = x;
    ++state.count;
    return current(state);
  }

  [[nodiscard]] Value derived(const State& state) const {
    return Value::object({{"value", current(state)}});
  }
  void check(const State& state) const {
    detail::check_indicator(state.count, state.last, state.gain, state.loss);
    require(state.gain >= 0 && state.loss >= 0, "gain and loss must not be negative");
  }

 private:
  [[nodiscard]] double current(const State& state) const {
    if (state.count <= params().window) return kMissing;
    const double movement = state.gain + state.loss;
    return movement > 0 ? 100 * (state.gain / movement) : 50;
  }

  detail::SeededAverage average_;
};

}  // namespace stillwell
