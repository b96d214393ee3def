#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "stillwell/core/chain.hpp"
#include "stillwell/core/interpolation.hpp"
#include "stillwell/core/ring.hpp"
#include "stillwell/operators/lookback.hpp"
#include "stillwell/operators/window.hpp"

namespace stillwell {

enum class DeltaMode : std::uint8_t { Difference, Percent, Rate, Counter };

struct DeltaParams {
  Extent periods = 1;
  DeltaMode mode = DeltaMode::Difference;
  std::int64_t max_rows = detail::kDefaultMaxRows;
  std::optional<double> wrap{};
};

/// The change since an earlier value.
class Delta : public detail::BuiltIn<Delta, DeltaParams> {
 public:
  using Mode = DeltaMode;

  struct State {
    /// The values from the last row's baseline up to the last row's input.
    Ring<double> values;
    Ring<Time> times;
    /// For a counter: the increase between each two consecutive `values`.
    detail::Window<detail::PlainSum> gains;
    STILLWELL_FIELDS(values, times, gains)
  };

  static const Declaration<Params>& declaration();
  explicit Delta(Params params = {})
      : OperatorBase(params),
        lookback_(params.periods, params.max_rows, params.mode >= Mode::Rate) {
    if (params.periods.empty()) refuse("periods is required");
    if (params.wrap && !is_counter()) refuse("wrap is for mode=counter");
  }

  double update(State& state, double x, Time time) const {
    const bool gains = is_counter() && !state.values.empty();
    const double last = gains ? state.values.back() : x;
    const detail::CounterRule counter{params().wrap.value_or(0)};
    if (gains) x = counter.settled(last, x);
    std::size_t dropped = 0;
    const double before =
        lookback_.push(state.values, state.times, x, time, [&](double) { ++dropped; });
    if (gains) {
      state.gains.push(counter.gain(last, x), lookback_.capacity());
      for (; dropped > 0; --dropped) state.gains.pop();
    }
    if (is_missing(before)) return kMissing;

    switch (params().mode) {
      case Mode::Difference:
        return x - before;
      case Mode::Percent:
        return (x - before) / before;
      case Mode::Rate:
        return per_second(state, x - before);
      case Mode::Counter:
        break;
    }
    return per_second(state, state.gains.summary().sum);
  }

  std::size_t update_many(State& state, std::span<const double> xs, double* results) const;

  [[nodiscard]] bool needs_time() const { return lookback_.needs_time(); }
  [[nodiscard]] Time clock(const State& state) const { return detail::newest(state.times); }
  void check(const State& state) const;

 private:
  static double per_second(const State& state, double change) {
    const std::uint64_t nanoseconds = detail::elapsed(state.times.front(), state.times.back());
    return nanoseconds == 0 ? kMissing : change / (static_cast<double>(nanoseconds) / 1e9);
  }

  [[nodiscard]] bool is_counter() const { return params().mode == Mode::Counter; }

  detail::Lookback lookback_;
};

}  // namespace stillwell
