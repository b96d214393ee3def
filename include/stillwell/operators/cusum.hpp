#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

#include "stillwell/core/chain.hpp"

namespace stillwell {

struct CusumParams {
  double drift = 0.5;
  double threshold = 12;
  double clip = 3;
  std::int64_t warmup = 30;
  std::optional<double> mean{};
  std::optional<double> std{};
  std::optional<double> autocorrelation{};
};

/// Page's two-sided cumulative sum, on values standardised by those since the last alarm. Where
/// each value follows from the one before, as a smoother's do, only what is new in it counts.
class Cusum : public OperatorBase<Cusum, CusumParams> {
 public:
  using Output = Detection;

  struct State {
    /// The evidence for a rise and for a fall, in standard deviations.
    double up = 0;
    double down = 0;
    /// The calibration: how many values, their mean, and their squared deviations from it.
    std::int64_t count = 0;
    double mean = 0;
    double squares = 0;
    /// The newest of them, and the squared differences between neighbours.
    double last = kMissing;
    double steps = 0;
    /// The share of the last value's departure that the next is expected to have, and the standard
    /// deviation of the rest.
    double carry = 0;
    double noise = 0;
    /// Values held until there are enough to calibrate on.
    std::vector<double> warmup;
    STILLWELL_FIELDS(up, down, count, mean, squares, last, steps, carry, noise, warmup)
  };

  static const Declaration<Params>& declaration();
  explicit Cusum(Params params = {});

  Detection update(State& state, double x) const {
    const Params& p = params();
    double z = 0;
    if (p.mean && p.std) {
      z = against_known(state, x, *p.mean, *p.std);
    } else if (state.count == 0) {
      warm_up(state, x);
    } else {
      const double sigma = deviation(state);
      const double reach = 2 * p.clip * sigma;
      const bool departs = std::abs(x - state.mean) > kRounding * std::abs(state.mean);
      if (departs && sigma == 0) {
        z = std::copysign(p.clip, x - state.mean);
        find_scale(state, x);
      } else {
        if (sigma > 0) z = standardised(state, x);
        learn(state, std::clamp(x, state.mean - reach, state.mean + reach));
      }
    }
    z = std::clamp(z, -p.clip, p.clip);
    state.up = std::max(0.0, state.up + z - p.drift);
    state.down = std::max(0.0, state.down - z - p.drift);

    const double score = std::max(state.up, state.down);
    const bool alarm = score > p.threshold;
    if (alarm || is_missing(state.squares + state.steps)) {
      restart(state);
    } else if (state.count > 0 && may_calibrate(state, score, z)) {
      calibrate(state);
    }
    return {score, alarm};
  }

  [[nodiscard]] Value derived(const State& state) const;
  void check(const State& state) const;

 private:
  /// A relative difference this small is rounding, and no evidence.
  static constexpr double kRounding = 0x1p-50;
  static constexpr std::size_t kScaleValues = 3;

  static double deviation(const State& state) {
    return std::sqrt(state.squares / static_cast<double>(state.count - 1));
  }

  static void learn(State& state, double x) {
    const double before = x - state.mean;
    state.mean += before / static_cast<double>(++state.count);
    state.squares += before * (x - state.mean);
    if (state.count > 1) state.steps += (x - state.last) * (x - state.last);
    state.last = x;
  }

  static double standardised(const State& state, double x) {
    const double error = (x - state.mean) - (state.carry * (state.last - state.mean));
    return std::abs(error) > kRounding * std::abs(state.mean) ? error / state.noise : 0;
  }

  /// The start of a shift looks like autocorrelation, so evidence of one stops the calibration. A
  /// series that is known to be smooth needs it to go on, unless it jumps.
  [[nodiscard]] bool may_calibrate(const State& state, double score, double z) const {
    return params().autocorrelation || score <= params().threshold / 3 || state.noise == 0 ||
           (state.carry > 0.5 && std::abs(z) < params().clip);
  }

  void calibrate(State& state) const;
  double against_known(State& state, double x, double mean, double std) const;
  void warm_up(State& state, double x) const;
  static void find_scale(State& state, double x);
  static void restart(State& state);
};

}  // namespace stillwell
