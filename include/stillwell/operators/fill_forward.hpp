#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "stillwell/core/chain.hpp"

namespace stillwell {

struct FillForwardParams {
  Extent limit{};
};

/// The last value that was not missing.
class FillForward : public detail::BuiltIn<FillForward, FillForwardParams> {
 public:
  using Input = Numbers;

  struct State {
    double value = kMissing;
    /// For a limit in rows: the number of rows filled with `value`.
    std::int64_t filled = 0;
    /// For a duration: the time of `value`, and the newest time of any row.
    Time value_time = kNoTime;
    Time time = kNoTime;
    STILLWELL_FIELDS(value, filled, value_time, time)
  };

  static constexpr detail::TextUse kTextUse = detail::TextUse::KeepsLast;

  static const Declaration<Params>& declaration();
  explicit FillForward(Params params = {}) : OperatorBase(params) {}

  double update(State& state, Numbers x, Time time) const {
    if (needs_time()) state.time = std::max(time, state.time);
    if (!is_missing(x[0])) {
      state = {.value = x[0], .value_time = state.time, .time = state.time};
      return state.value;
    }
    const Extent& limit = params().limit;
    if (needs_time()) {
      const auto longest = static_cast<std::uint64_t>(limit.duration().count());
      if (detail::elapsed(state.value_time, state.time) > longest) return kMissing;
    } else if (!limit.empty()) {
      if (static_cast<double>(state.filled) >= limit.rows()) return kMissing;
      ++state.filled;
    }
    return state.value;
  }

  [[nodiscard]] bool fills_missing() const { return true; }
  [[nodiscard]] bool needs_time() const { return params().limit.is_duration(); }
  [[nodiscard]] Time clock(const State& state) const { return state.time; }
  void check(const State& state) const {
    require(!std::isinf(state.value), "value must be finite, or NaN if there is none");
    require(state.filled >= 0, "filled must not be negative");
    require(state.value_time <= state.time, "value_time must not be after time");
  }
};

}  // namespace stillwell
