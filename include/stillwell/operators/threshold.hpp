#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "stillwell/core/chain.hpp"

namespace stillwell {

namespace detail {
class ColumnThreshold;
}  // namespace detail

struct ThresholdParams {
  Level above{};
  Level below{};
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

  using WithColumns = detail::ColumnThreshold;

  static const Declaration<Params>& declaration();
  explicit Threshold(Params params);

  Output update(State& state, double x, Time time) const {
    return debounce(state, calls_for_switch(state.active, x, params().above, params().below), time);
  }

  [[nodiscard]] Arity arity() const {
    std::size_t inputs = 1;
    if (params().above.is_column()) ++inputs;
    if (params().below.is_column()) ++inputs;
    return {inputs, inputs};
  }
  [[nodiscard]] bool needs_time() const { return params().hold.is_duration(); }
  [[nodiscard]] Time clock(const State& state) const { return state.time; }
  void check(const State& state) const {
    require(state.streak >= 0 && state.streak < std::int64_t{1} << 62,
            "streak must be from 0 to 2^62");
    require(state.since <= state.time, "since must not be after time");
  }

 private:
  friend WithColumns;

  [[nodiscard]] bool calls_for_switch(bool active, double x, const std::optional<double>& above,
                                      const std::optional<double>& below) const {
    if (above && below) return active == params().invert ? x > *above : x < *below;
    return active != ((above && x > *above) || (below && x < *below));
  }

  Output debounce(State& state, bool wants_switch, Time time) const {
    if (needs_time()) state.time = std::max(time, state.time);
    if (state.streak == 0) state.since = state.time;
    state.streak = wants_switch ? state.streak + 1 : 0;
    if (state.streak == 0 || !has_held(state)) return {state.active, false, false};
    state.active = !state.active;
    state.streak = 0;
    return {state.active, state.active, !state.active};
  }

  [[nodiscard]] bool has_held(const State& state) const {
    return needs_time() ? detail::has_passed(params().hold.duration(), state.since, state.time)
                        : static_cast<double>(state.streak) >= params().hold.rows();
  }
};

namespace detail {

/// `Threshold` with levels from columns. A row is the value, then whichever of `above` and `below`
/// are columns.
class ColumnThreshold : public OperatorBase<ColumnThreshold, ThresholdParams> {
 public:
  using Input = Numbers;
  using Output = Threshold::Output;
  using State = Threshold::State;

  static const Declaration<Params>& declaration() { return Threshold::declaration(); }
  explicit ColumnThreshold(Params params) : OperatorBase(params), plain_(params) {}

  Output update(State& state, Numbers row, Time time) const {
    if (std::ranges::any_of(row, is_missing)) return {};
    std::optional<double> above = params().above.number();
    std::optional<double> below = params().below.number();
    if (params().above.is_column()) above = row[1];
    if (params().below.is_column()) below = row.back();
    // A value between crossed levels would switch on every row, so the starting level decides.
    if (above && below && *below > *above) {
      const double start = params().invert ? *below : *above;
      above = start;
      below = start;
    }
    return plain_.debounce(state, plain_.calls_for_switch(state.active, row[0], above, below),
                           time);
  }

  [[nodiscard]] Arity arity() const { return plain_.arity(); }
  [[nodiscard]] bool needs_time() const { return plain_.needs_time(); }
  [[nodiscard]] Time clock(const State& state) const { return plain_.clock(state); }
  void check(const State& state) const { plain_.check(state); }

 private:
  Threshold plain_;
};

}  // namespace detail

}  // namespace stillwell
