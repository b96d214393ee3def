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

/// The Page-Hinkley test: how far a fading sum of deviations has come back from its extreme.
class PageHinkley : public detail::BuiltIn<PageHinkley, PageHinkleyParams> {
 public:
  using Mode = PageHinkleyMode;
  using Output = Detection;

  struct State {
    /// The values since the last alarm.
    std::int64_t count = 0;
    double mean = 0;
    /// The sums that a rise lifts and a fall lowers, and the extreme that each is measured from.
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
    if (alarm || std::abs(state.mean) > kSwamped) state = {};
    return {score, alarm};
  }

  void check(const State& state) const;

 private:
  /// No sum of values this large overflows.
  static constexpr double kLargest = 1e200;
  /// A one-sided test may raise no alarm for a huge value, and its mean would never recover.
  static constexpr double kSwamped = 1e150;
};

}  // namespace stillwell
