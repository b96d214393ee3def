#pragma once

#include <cstdint>

#include "stillwell/core/chain.hpp"
#include "stillwell/core/ring.hpp"
#include "stillwell/operators/lookback.hpp"

namespace stillwell {

enum class DeltaMode : std::uint8_t { Difference, Percent, Rate, Counter };

struct DeltaParams {
  Extent periods = 1;
  DeltaMode mode = DeltaMode::Difference;
  std::int64_t max_rows = kDefaultMaxRows;
};

/// The change since an earlier value.
class Delta : public OperatorBase<Delta, DeltaParams> {
 public:
  using Mode = DeltaMode;

  struct State {
    /// From the value that the last row was compared with, to that row's own.
    Ring<double> values;
    Ring<Time> times;
    STILLWELL_FIELDS(values, times)

    /// Cache: each of `values` that is followed by a smaller one, which for a counter is a reset.
    Ring<double> peaks;
    bool has_peaks = false;
    void rebuild() { has_peaks = false; }
  };

  static const Declaration<Params>& declaration();
  explicit Delta(Params params = {});

  double update(State& state, double x, Time time) const {
    if (params().mode == Mode::Counter) note_reset(state, x);
    const double before = lookback_.push(state.values, state.times, x, time, [&](double dropped) {
      if (state.has_peaks && state.values.front() < dropped) state.peaks.pop_front();
    });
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
    return per_second(state, increase(state));
  }

  [[nodiscard]] bool needs_time() const { return lookback_.needs_time(); }
  [[nodiscard]] Time clock(const State& state) const { return newest(state.times); }
  void check(const State& state) const { lookback_.check(state.values, state.times); }

 private:
  static double per_second(const State& state, double change) {
    const std::uint64_t nanoseconds = elapsed(state.times.front(), state.times.back());
    return nanoseconds == 0 ? kMissing : change / (static_cast<double>(nanoseconds) / 1e9);
  }

  void note_reset(State& state, double x) const;
  static double increase(const State& state);

  Lookback lookback_;
};

}  // namespace stillwell
