#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "stillwell/core/look_ahead.hpp"

namespace stillwell {

/// A filter with `lag` set, as in `Smoothed<Kalman>{{.lag = 5}}`. Each row's result is the estimate
/// at that row from all rows up to `lag` rows after it.
///
/// The filter runs ahead and writes a note, the numbers that the smoother needs, for each waiting
/// row. `Op` must provide:
/// - `bool accepts(const State&, Numbers)`, which is false if the row does not advance the filter;
/// - `size_t note_size()`, and an `update` that writes that many numbers to its last argument;
/// - `Output smooth(const State&, notes)`, the result for the oldest of the waiting rows' notes.
template <class Op>
class Smoothed : public OperatorBase<Smoothed<Op>, typename Op::Params> {
 public:
  using Params = typename Op::Params;
  using Input = Numbers;
  using Output = typename Op::Output;
  static constexpr bool kStepsOnMissing = Op::kStepsOnMissing;

  struct State {
    typename Op::State filter;
    std::vector<double> notes;
    Waiting waiting;
    STILLWELL_FIELDS(filter, notes, waiting)
  };

  static const Declaration<Params>& declaration() { return Op::declaration(); }
  explicit Smoothed(const Params& params) : OperatorBase<Smoothed, Params>(params), op_(params) {}

  template <class Emit>
  void update(State& state, Numbers inputs, Time time, const Emit& emit) const {
    auto& [filter, notes, waiting] = state;
    if (!op_.accepts(filter, inputs)) {
      detail::pass_missing(*this, state, time, emit);
      return;
    }
    time = std::max(time, clock(state));
    notes.resize(notes.size() + op_.note_size());
    op_.update(filter, inputs, time, &notes[notes.size() - op_.note_size()]);
    waiting.add(time, lag() + 1);
    if (waiting.size() > lag()) release(state, emit);
  }

  /// Emits the waiting rows, smoothed over the rows seen so far. The filter keeps its state.
  template <class Emit>
  void flush(State& state, const Emit& emit) const {
    while (!state.waiting.empty()) release(state, emit);
  }

  /// Forecasts from the newest row, even if its result has not been emitted yet.
  [[nodiscard]] auto forecast(const State& state, Extent horizon) const {
    return op_.forecast(state.filter, horizon);
  }

  [[nodiscard]] auto forecast_variance(const State& state, Extent horizon) const
    requires requires { &Op::forecast_variance; }
  {
    return op_.forecast_variance(state.filter, horizon);
  }

  [[nodiscard]] State initial() const { return {op_.initial(), {}, {}}; }
  [[nodiscard]] Output missing() const { return op_.missing(); }
  [[nodiscard]] Arity arity() const { return op_.arity(); }
  [[nodiscard]] bool needs_time() const { return op_.needs_time(); }
  [[nodiscard]] Time clock(const State& state) const { return op_.clock(state.filter); }
  [[nodiscard]] Value derived(const State& state) const { return op_.derived(state.filter); }
  void check(const State& state) const {
    op_.check(state.filter);
    const std::size_t waiting = state.waiting.size();
    require(waiting <= lag() && state.notes.size() == waiting * op_.note_size(),
            "at most lag rows may wait, each with its note");
  }

 private:
  [[nodiscard]] std::size_t lag() const { return static_cast<std::size_t>(this->params().lag); }

  template <class Emit>
  void release(State& state, const Emit& emit) const {
    auto& [filter, notes, waiting] = state;
    const Output result = op_.smooth(filter, notes);
    notes.erase(notes.begin(), notes.begin() + static_cast<std::ptrdiff_t>(op_.note_size()));
    waiting.release(result, missing(), emit);
  }

  Op op_;
};

}  // namespace stillwell
