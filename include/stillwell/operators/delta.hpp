#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "stillwell/core/chain.hpp"
#include "stillwell/core/ring.hpp"
#include "stillwell/operators/window.hpp"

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
    if (state.values.size() == capacity_) drop_oldest(state);
    state.values.push_back(x, capacity_);
    if (needs_time()) state.times.push_back(std::max(time, clock(state)), capacity_);
    if (!reach_back(state)) return kMissing;

    const double before = state.values.front();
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

  [[nodiscard]] bool needs_time() const {
    return params().periods.is_duration() || params().mode >= Mode::Rate;
  }
  [[nodiscard]] Time clock(const State& state) const { return newest(state.times); }
  void check(const State& state) const;

 private:
  /// Drops what is older than the value to compare with, and says whether there is one yet.
  bool reach_back(State& state) const {
    if (!params().periods.is_duration()) return state.values.size() == capacity_;
    const auto is_old = [&](std::size_t i) {
      return has_passed(params().periods.duration(), state.times[i], state.times.back());
    };
    while (state.times.size() > 1 && is_old(1)) drop_oldest(state);
    return is_old(0);
  }

  static void drop_oldest(State& state) {
    const double oldest = state.values.pop_front();
    if (!state.times.empty()) state.times.pop_front();
    if (state.has_peaks && state.values.front() < oldest) state.peaks.pop_front();
  }

  static double per_second(const State& state, double change) {
    const std::uint64_t nanoseconds = elapsed(state.times.front(), state.times.back());
    return nanoseconds == 0 ? kMissing : change / (static_cast<double>(nanoseconds) / 1e9);
  }

  void note_reset(State& state, double x) const;
  static double increase(const State& state);

  /// One more than the rows that the comparison may span.
  std::size_t capacity_;
};

}  // namespace stillwell
