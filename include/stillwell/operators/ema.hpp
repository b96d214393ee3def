#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "stillwell/core/chain.hpp"

namespace stillwell {

struct EmaParams {
  std::optional<double> alpha{};
  std::optional<double> span{};
  std::optional<double> com{};
  Extent halflife{};
  bool adjust = true;
};

/// The exponentially weighted moving average.
class Ema : public OperatorBase<Ema, EmaParams> {
 public:
  struct State {
    double value = 0;
    /// The total weight of the values so far; 0 before the first.
    double weight = 0;
    Time time = kNoTime;
    STILLWELL_FIELDS(value, weight, time)
  };

  static const Declaration<Params>& declaration();
  explicit Ema(Params params);

  double update(State& state, double x, Time time) const {
    const auto [keep, gain] = needs_time() ? advance(state, time) : per_row_;
    if (params().adjust) {
      const double old_weight = state.weight * keep;
      state.weight = old_weight + 1;
      const double share = 1 / state.weight;
      state.value = blend(state.value, old_weight * share, x, share);
    } else {
      state.value = state.weight == 0 ? x : blend(state.value, keep, x, gain);
      state.weight = 1;
    }
    return state.value;
  }

  [[nodiscard]] bool needs_time() const { return params().halflife.is_duration(); }
  [[nodiscard]] Time clock(const State& state) const { return state.time; }
  void check(const State& state) const;

 private:
  /// The share of the old weight that is kept, and 1 minus that. Each is computed by itself, since
  /// either can be too small to survive the subtraction.
  struct Decay {
    double keep;
    double gain;
  };

  static Decay decay_over(double halflives);

  /// `value + gain * (x - value)` would lose `x` after a huge value. This form does not, and the
  /// comparison keeps a constant series constant.
  static double blend(double value, double keep, double x, double gain) {
    return value == x ? x : (keep * value) + (gain * x);
  }

  Decay advance(State& state, Time time) const {
    const Time before = state.time;
    state.time = std::max(time, before);
    return decay_over(static_cast<double>(elapsed(before, state.time)) /
                      static_cast<double>(params().halflife.duration().count()));
  }

  Decay per_row_{};
};

}  // namespace stillwell
