#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "stillwell/core/chain.hpp"

namespace stillwell {

struct HoltWintersParams {
  std::optional<double> alpha{};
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
  std::optional<double> initial_error{};
  std::optional<bool> average_season{};
  std::optional<double> gate{};
};

/// Exponential smoothing of a level, a trend and a season. With base = level + damping * trend,
/// and s the season at the row's phase, the forecast is base + s, and a value x makes
///
///     level = alpha (x - s) + (1 - alpha) base
///     trend = damping * trend + beta (level - base)
///     s     = gamma (x - base) + (1 - gamma) s
///
/// A multiplicative season has base * s, x / s and x / base instead. Without `alpha`, candidates
/// with different rates run side by side, and the best so far makes the forecast.
class HoltWinters : public detail::BuiltIn<HoltWinters, HoltWintersParams> {
 public:
  static constexpr bool kStepsOnMissing = true;

  struct Output {
    double forecast = kMissing;
    double residual = kMissing;
    STILLWELL_FIELDS(forecast, residual)
  };

  /// The one-step errors, as shares of the forecast if the season multiplies.
  struct Errors {
    double variance = 0;
    /// The largest recent error that was learnt from.
    double peak = 0;
    std::int64_t count = 0;
    /// The step of the last value that was learnt from, or -1.
    std::int64_t step = -1;
    /// Whether the last value was ignored, and whether the level jumped to it.
    bool gated = false;
    bool jumped = false;
    /// The level's latest jump, until the series returns from it.
    double jump = kMissing;
    /// The steps of the outliers within a season of the newest.
    std::vector<std::int64_t> outliers{};
    STILLWELL_FIELDS(variance, peak, count, step, gated, jumped, jump, outliers)
  };

  /// The first readings, while they may still contradict the initial state or a short warm-up.
  struct Trial {
    /// Whether the initial state is being tested.
    bool open = false;
    /// The sum of their squared errors.
    double squares = 0;
    std::vector<std::int64_t> steps{};
    std::vector<double> values{};
    STILLWELL_FIELDS(open, squares, steps, values)
  };

  struct Candidate {
    double level = 0;
    double trend = 0;
    /// The discounted sum of squared errors.
    double loss = 0;
    STILLWELL_FIELDS(level, trend, loss)
  };

  /// Empty if `alpha` is given, unless the season is averaged.
  struct Adaptive {
    std::vector<Candidate> candidates{};
    /// One season for each rate, end to end.
    std::vector<double> seasons{};
    /// The seasons are measured from this line. It is the first level, and with a trend it moves
    /// with the `mean` of the `recent` values, which are the last season's, by phase.
    double line = 0;
    double mean = 0;
    std::vector<double> recent{};
    std::uint32_t leader = 0;
    STILLWELL_FIELDS(candidates, seasons, line, mean, recent, leader)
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
    Errors errors{};
    Adaptive adaptive{};
    Trial trial{};
    STILLWELL_FIELDS(level, trend, season, step, warmup, origin, time, errors, adaptive, trial)
  };

  static const Declaration<Params>& declaration();
  explicit HoltWinters(Params given = {});

  /// Forecasts, then learns.
  Output update(State& state, double x, Time time) const;

  /// Keeps a season of whole days in step with local time.
  void change_clocks(State& state, Duration change) const;

  /// The next `horizon` rows or, where steps are durations, the one value that long after the last.
  [[nodiscard]] std::vector<double> forecast(const State& state, Extent horizon) const;
  /// The variance of each of those forecasts' errors.
  [[nodiscard]] std::vector<double> forecast_variance(const State& state, Extent horizon) const;

  [[nodiscard]] State initial() const;
  [[nodiscard]] bool needs_time() const { return params().step.is_duration(); }
  [[nodiscard]] Time clock(const State& state) const { return state.time; }
  void check(const State& state) const;

 private:
  [[nodiscard]] std::int64_t step_at(const State& state, Duration after_last) const;
  [[nodiscard]] double base(const State& state, std::int64_t step) const;
  [[nodiscard]] double expected(const State& state, std::int64_t step) const;
  Output advance(State& state, std::int64_t step, double x) const;
  /// Adds a reading to the trial. If the initial state fails, warms up on the readings so far.
  Output test_initial_state(State& state, double x, Output output) const;
  void screen_first_readings(State& state, double x) const;
  /// Starts afresh from `readings`, and returns the output for the last.
  Output warm_up_again(State& state, Trial readings) const;
  void warm_up(State& state, std::int64_t step, double x) const;
  void extend_warmup(State& state, std::int64_t step, double x) const;
  void start(State& state) const;
  void replay(State& state, std::span<const double> values) const;
  /// The variance of the errors 1 to `steps` steps after a reading, as multiples of the first.
  [[nodiscard]] std::vector<double> error_growth(const State& state, std::int64_t steps) const;
  /// Records the error of `x`. Returns `x`, or a missing value if it is an outlier to ignore.
  double screen(State& state, std::int64_t step, double x, double forecast) const;
  void learn(State& state, std::int64_t step, double x) const;

  double alpha_;
  double gamma_;
};

}  // namespace stillwell
