#pragma once

#include <cmath>
#include <optional>
#include <span>

#include "stillwell/core/chain.hpp"
#include "stillwell/operators/decay.hpp"

namespace stillwell {

struct EmaParams {
  std::optional<double> alpha{};
  std::optional<double> span{};
  std::optional<double> com{};
  Extent halflife{};
  bool adjust = true;
};

/// The exponentially weighted moving average.
class Ema : public detail::BuiltIn<Ema, EmaParams> {
 public:
  struct State {
    double value = 0;
    /// Placed between the doubles to stop the compiler from packing them into one register, which
    /// would make each row's weight wait for the previous row's division.
    Time time = kNoTime;
    /// The total weight of the values so far; 0 before the first.
    double weight = 0;
    STILLWELL_FIELDS(value, weight, time)
  };

  static const Declaration<Params>& declaration();
  explicit Ema(Params params)
      : OperatorBase(params),
        rule_(params, declaration().info(), detail::DecayRule::Need::Required) {}

  double update(State& state, double x, Time time) const {
    const detail::Decay decay = rule_.advance(state.time, time);
    if (params().adjust) {
      state.value = blend(state.value, x, detail::add_weight(state.weight, decay, true));
    } else {
      state.value = state.weight == 0 ? x : blend(state.value, x, decay);
      state.weight = 1;
    }
    return state.value;
  }

  void update_many(State& state, std::span<const double> xs, double* results) const;

  [[nodiscard]] bool needs_time() const { return rule_.needs_time(); }
  [[nodiscard]] Time clock(const State& state) const { return state.time; }
  void check(const State& state) const {
    require(!std::isnan(state.value), "value must be a number");
    require(state.weight >= 0 && !is_missing(state.weight),
            "weight must be finite and not negative");
  }

 private:
  /// `value + gain * (x - value)` would lose `x` after a huge value. This form does not, and the
  /// comparison keeps a constant series constant.
  static double blend(double value, double x, detail::Decay shares) {
    return value == x ? x : (shares.keep * value) + (shares.gain * x);
  }

  /// Blends each of `xs` into `value` in turn, and returns the last result.
  static double blend_all(double value, std::span<const double> xs, detail::Decay shares,
                          double* results);

  detail::DecayRule rule_;
};

}  // namespace stillwell
