#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "stillwell/core/look_ahead.hpp"
#include "stillwell/operators/window_times.hpp"

namespace stillwell {

/// A rolling statistic with `center` set, as in `Centered<RollingMean>{{.window = 5}}`.
///
/// As in pandas, a window of w rows reaches (w - 1) / 2 rows ahead, and one of a duration T covers
/// (t - T/2, t + T/2]. The rows that wait are the newest of those in the window.
template <class Op>
class Centered : public OperatorBase<Centered<Op>, typename Op::Params> {
 public:
  using Params = typename Op::Params;
  using Output = typename Op::Output;

  struct State {
    typename Op::State window;
    Waiting waiting;
    STILLWELL_FIELDS(window, waiting)
  };

  static const Declaration<Params>& declaration() { return Op::declaration(); }
  explicit Centered(const Params& params)
      : OperatorBase<Centered, Params>(centered(params)), op_(centered(params)) {}

  void update(State& state, double x, Time time, const auto& emit) const {
    auto& [window, waiting] = state;
    if (!Op::takes(x)) {
      detail::pass_missing(*this, state, time, emit);
      return;
    }
    if (needs_time()) {
      time = std::max(time, clock(state));
      while (!waiting.empty() && detail::elapsed(waiting.times.front(), time) > time_ahead()) {
        release(state, emit);
      }
      const Time oldest = waiting.empty() ? time : waiting.times.front();
      detail::expire(window, span() - (span() / 2), oldest);
      detail::push_time(window, time, op_.capacity());
    } else if (window.values.size() == op_.capacity()) {
      window.pop();
    }
    window.push(x, op_.capacity());
    waiting.add(time, op_.capacity());
    if (!needs_time() && waiting.size() > rows_ahead()) release(state, emit);
  }

  /// Emits the waiting rows as if the series ended here. The next row starts a new series.
  void flush(State& state, const auto& emit) const {
    while (!state.waiting.empty()) release(state, emit);
    state = {};
  }

  [[nodiscard]] std::size_t window_rows() const { return op_.capacity(); }
  void slide(State& state, std::span<const double> xs, double* results) const
    requires requires(const Op op) { op.slide(state.window, xs, results); }
  {
    op_.slide(state.window, xs, results);
  }

  [[nodiscard]] bool looks_ahead() const { return true; }
  [[nodiscard]] bool needs_time() const { return op_.needs_time(); }
  [[nodiscard]] Time clock(const State& state) const { return op_.clock(state.window); }
  void check(const State& state) const {
    op_.check(state.window);
    const std::size_t waiting = state.waiting.size();
    require(waiting <= state.window.values.size() && (needs_time() || waiting <= rows_ahead()),
            "the waiting rows must be the newest in the window");
  }

 private:
  static Params centered(Params params) {
    params.center = true;
    return params;
  }

  [[nodiscard]] std::size_t rows_ahead() const { return (op_.capacity() - 1) / 2; }
  [[nodiscard]] Duration span() const { return this->params().window.duration(); }
  [[nodiscard]] std::uint64_t time_ahead() const {
    return static_cast<std::uint64_t>(span().count() / 2);
  }

  /// Evicts values outside the oldest waiting row's window, and emits that row's result.
  void release(State& state, const auto& emit) const {
    auto& window = state.window;
    const auto is_too_old = [&](std::size_t behind) {
      if (!needs_time()) return behind > op_.capacity() / 2;
      return detail::has_passed(span() - (span() / 2), window.times.front(), window.times[behind]);
    };
    while (is_too_old(window.values.size() - state.waiting.size())) window.pop();
    const std::size_t row = window.values.size() - state.waiting.size();
    state.waiting.release(op_.answer(window, row), op_.missing(), emit);
  }

  Op op_;
};

}  // namespace stillwell
