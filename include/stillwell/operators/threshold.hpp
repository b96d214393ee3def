#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "stillwell/core/chain.hpp"

namespace stillwell {

struct ThresholdParams {
  std::optional<double> above{};
  std::optional<double> below{};
  Extent hold = 1;
  bool invert = false;
};

/// Whether a value is past a level, with hysteresis and debounce.
class Threshold : public detail::BuiltIn<Threshold, ThresholdParams> {
 public:
  struct Output {
    Flag active{};
    Flag started{};
    Flag stopped{};
    STILLWELL_FIELDS(active, started, stopped)
  };

  struct State {
    bool active = false;
    /// The number of consecutive values that have called for a switch.
    std::int64_t streak = 0;
    /// For a duration: the time when the streak began, and the newest time.
    Time since = kNoTime;
    Time time = kNoTime;
    STILLWELL_FIELDS(active, streak, since, time)
  };

  static const Declaration<Params>& declaration();
  explicit Threshold(Params params);

  Output update(State& state, double x, Time time) const {
    if (needs_time()) state.time = std::max(time, state.time);
    if (state.streak == 0) state.since = state.time;
    state.streak = calls_for_switch(state.active, x) ? state.streak + 1 : 0;
    if (state.streak == 0 || !has_held(state)) return {state.active, false, false};
    state.active = !state.active;
    state.streak = 0;
    return {state.active, state.active, !state.active};
  }

  [[nodiscard]] bool needs_time() const { return params().hold.is_duration(); }
  [[nodiscard]] Time clock(const State& state) const { return state.time; }
  void check(const State& state) const {
    require(state.streak >= 0 && state.streak < std::int64_t{1} << 62,
            "streak must be from 0 to 2^62");
    require(state.since <= state.time, "since must not be after time");
  }

 private:
  [[nodiscard]] bool calls_for_switch(bool active, double x) const {
    const auto& [above, below, hold, invert] = params();
    if (above && below) return active == invert ? x > *above : x < *below;
    return active != ((above && x > *above) || (below && x < *below));
  }

  [[nodiscard]] bool has_held(const State& state) const {
    return needs_time() ? detail::has_passed(params().hold.duration(), state.since, state.time)
                        : static_cast<double>(state.streak) >= params().hold.rows();
  }
};

}  // namespace stillwell
