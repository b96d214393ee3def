#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "stillwell/core/chain.hpp"

namespace stillwell {

struct HoltWintersParams {
  double alpha = 0.3;
  std::optional<double> beta{};
  std::optional<double> gamma{};
  std::int64_t seasonality = 0;
  bool multiplicative = false;
  double damping = 1;
  std::int64_t horizon = 1;
  Extent step{};
  std::optional<double> initial_level{};
  std::optional<double> initial_trend{};
  Array initial_seasonal{};
};

/// Exponential smoothing of a level, a trend and a season. With base = level + damping * trend,
/// and s the season at the row's phase, the forecast is base + s, and a value x makes
///
///     level = alpha (x - s) + (1 - alpha) base
///     trend = damping * trend + beta (level - base)
///     s     = gamma (x - base) + (1 - gamma) s
///
/// A multiplicative season has base * s, x / s and x / base instead.
class HoltWinters : public detail::BuiltIn<HoltWinters, HoltWintersParams> {
 public:
  static constexpr bool kStepsOnMissing = true;

  struct Output {
    double forecast = kMissing;
    double residual = kMissing;
    STILLWELL_FIELDS(forecast, residual)
  };

  struct State {
    /// Missing during the warm-up.
    double level = kMissing;
    double trend = 0;
    /// By phase, which is the step modulo `seasonality`.
    std::vector<double> season;
    /// The last row's step, from 0.
    std::int64_t step = -1;
    /// The first values, by step, until there are enough to estimate the initial state.
    std::vector<double> warmup;
    /// Where steps are durations: the time of step 0, and the newest time.
    Time origin = kNoTime;
    Time time = kNoTime;
    STILLWELL_FIELDS(level, trend, season, step, warmup, origin, time)
  };

  static const Declaration<Params>& declaration();
  explicit HoltWinters(Params given = {});

  /// Forecasts, then learns.
  Output update(State& state, double x, Time time) const;

  /// Keeps a season of whole days in step with local time.
  void change_clocks(State& state, Duration change) const;

  /// The next `horizon` rows or, where steps are durations, the one value that long after the last.
  [[nodiscard]] std::vector<double> forecast(const State& state, Extent horizon) const;

  [[nodiscard]] State initial() const;
  [[nodiscard]] bool needs_time() const { return params().step.is_duration(); }
  [[nodiscard]] Time clock(const State& state) const { return state.time; }
  void check(const State& state) const;

 private:
  [[nodiscard]] std::int64_t step_at(const State& state, Duration after_last) const;
  [[nodiscard]] double base(const State& state, std::int64_t step) const;
  [[nodiscard]] double expected(const State& state, std::int64_t step) const;
  void warm_up(State& state, std::int64_t step, double x) const;
  void extend_warmup(State& state, std::int64_t step, double x) const;
  void start(State& state) const;
  void replay(State& state, std::span<const double> values) const;
  void learn(State& state, std::int64_t step, double x) const;

  double gamma_;
};

}  // namespace stillwell
