#pragma once

#include <algorithm>

#include "stillwell/core/chain.hpp"

namespace stillwell {

struct ElapsedParams {};

/// The seconds since the previous row or, with an input, since that flag became true.
class Elapsed : public detail::BuiltIn<Elapsed, ElapsedParams> {
 public:
  using Input = Numbers;

  struct State {
    /// When the flag became true. Missing while the flag is false, and without an input.
    Time since = kNoTime;
    Time time = kNoTime;
    STILLWELL_FIELDS(since, time)
  };

  static const Declaration<Params>& declaration();
  explicit Elapsed(Params params = {}) : OperatorBase(params) {}

  double update(State& state, Numbers flag, Time time) const {
    if (!flag.empty() && is_missing(flag[0])) return kMissing;
    const Time previous = state.time;
    state.time = std::max(time, previous);
    if (flag.empty()) return previous == kNoTime ? kMissing : seconds(previous, state.time);
    if (flag[0] == 0) {
      state.since = kNoTime;
      return 0;
    }
    if (state.since == kNoTime) state.since = state.time;
    return seconds(state.since, state.time);
  }

  [[nodiscard]] Arity arity() const { return {0, 1}; }
  [[nodiscard]] bool needs_time() const { return true; }
  [[nodiscard]] Time clock(const State& state) const { return state.time; }
  void check(const State& state) const {
    require(state.since <= state.time, "since must not be after time");
  }

 private:
  static double seconds(Time from, Time to) {
    return static_cast<double>(detail::elapsed(from, to)) / 1e9;
  }
};

}  // namespace stillwell
