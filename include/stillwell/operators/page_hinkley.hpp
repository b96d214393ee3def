#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "stillwell/core/chain.hpp"

namespace stillwell {

enum class PageHinkleyMode : std::uint8_t { Up, Down, Both };

struct PageHinkleyParams {
  std::int64_t min_instances = 30;
  double delta = 0.005;
  double threshold = 50;
  double alpha = 1 - 0.0001;
  PageHinkleyMode mode = PageHinkleyMode::Both;
};

/// The Page-Hinkley test: the distance of a decayed sum of deviations from its running extreme.
class PageHinkley : public detail::BuiltIn<PageHinkley, PageHinkleyParams> {
 public:
  using Mode = PageHinkleyMode;
  using Output = Detection;

  struct State {
    /// The count and mean of the values since the last alarm.
    std::int64_t count = 0;
    double mean = 0;
    /// The cumulative sums that detect a rise and a fall, and the running extreme of each.
    double up = 0;
    double down = 0;
    double lowest_up = 0;
    double highest_down = 0;
    STILLWELL_FIELDS(count, mean, up, down, lowest_up, highest_down)
  };

  static const Declaration<Params>& declaration();
  explicit PageHinkley(Params params = {}) : OperatorBase(params) {}

  Detection update(State& state, double x) const {
    const Params& p = params();
    const bool first = state.count == 0;
    x = std::clamp(x, -kLargest, kLargest);
    state.mean += (1 / static_cast<double>(++state.count)) * (x - state.mean);
    const double deviation = x - state.mean;
    state.up = (p.alpha * state.up) + deviation - p.delta;
    state.down = (p.alpha * state.down) + deviation + p.delta;
    state.lowest_up = first ? state.up : std::min(state.lowest_up, state.up);
    state.highest_down = first ? state.down : std::max(state.highest_down, state.down);

    const double rise = p.mode == Mode::Down ? 0 : state.up - state.lowest_up;
    const double fall = p.mode == Mode::Up ? 0 : state.highest_down - state.down;
    const double score = std::max(rise, fall);
    if (state.count < p.min_instances) return {score, false};
    const bool alarm = score > p.threshold;
    if (alarm || std::abs(state.mean) > kMaxMean) state = {};
    return {score, alarm};
  }

  void check(const State& state) const;

 private:
  /// Inputs are clamped to this magnitude so that sums cannot overflow.
  static constexpr double kLargest = 1e200;
  /// A larger mean restarts the test: a one-sided test may miss a huge value and never recover.
  static constexpr double kMaxMean = 1e150;
};

}  // namespace stillwell
