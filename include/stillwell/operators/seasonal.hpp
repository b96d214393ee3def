#pragma once

#include <array>
#include <chrono>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <vector>

#include "stillwell/core/chain.hpp"
#include "stillwell/operators/seasons.hpp"

namespace stillwell {
namespace detail {

/// One extent or several: `24`, `"1d"` or `{"1d", "1w"}`.
struct Periods {
  using value_type = Extent;

  Periods() = default;
  Periods(std::initializer_list<Extent> several) : all(several) {}
  template <std::convertible_to<Extent> T>
  Periods(const T& one) : all{Extent{one}} {}

  std::vector<Extent> all;
};

/// As a parameter, periods are read from one extent or a list, and written as a list.
Value to_value(const Periods& periods);
void from_value(const Value& value, Periods& out);

}  // namespace detail

struct SeasonalParams {
  detail::Periods periods{std::chrono::days{1}, std::chrono::weeks{1}};
  std::int64_t cycles = 8;
};

/// Splits a series into a trend, seasons and a residual. `detail::Seasons` learns the seasons, and
/// the trend is Holt's line through what they leave, at the rate that has forecast best.
class Seasonal : public detail::BuiltIn<Seasonal, SeasonalParams> {
 public:
  static constexpr bool kStepsOnMissing = true;

  /// The score is first, because a chain passes on the first output.
  struct Output {
    double score = kMissing;
    double residual = kMissing;
    double expected = kMissing;
    double trend = kMissing;
    double season = kMissing;
    STILLWELL_FIELDS(score, residual, expected, trend, season)
  };

  /// A candidate for the trend. Slopes are for each bin.
  struct Line {
    double level = 0;
    double slope = 0;
    /// The line as it was at the start of the block, carried forward.
    double held_level = 0;
    double held_slope = 0;
    /// The held line's mean squared error.
    double loss = 0;
    STILLWELL_FIELDS(level, slope, held_level, held_slope, loss)
  };

  struct Trend {
    /// From the slowest to the fastest.
    std::array<Line, 4> lines{};
    std::uint8_t leader = 0;
    /// The time of the last value. Missing during the warm-up.
    double time = kMissing;
    /// The bins since the start of the series, of the block, and of the last level shift.
    double age = 0;
    double block_age = 0;
    double level_age = 0;
    /// The residuals' standard deviation, and the rows that it rests on.
    double scale = 0;
    double scale_rows = 16;
    /// A floor from the last fit. The scale ignores large errors, so alone it is slow to grow.
    double least_scale = 0;
    /// The evidence of a shift: a CUSUM of scores, negative for a shift down.
    double shift = 0;
    /// The rows for which that evidence has been strong.
    double shift_rows = 0;
    /// The last values less their season, oldest first.
    std::array<double, 15> recent{};
    /// The sizes of the last residuals, oldest first.
    std::array<double, 15> misses{};
    STILLWELL_FIELDS(lines, leader, time, age, block_age, level_age, scale, scale_rows, least_scale,
                     shift, shift_rows, recent, misses)
  };

  /// The step to which values are rounded.
  struct Rounding {
    double last = kMissing;
    /// A low quantile of the changes that are not 0.
    double step = 0;
    /// A series that has never repeated a value is taken as continuous.
    bool repeats = false;
    /// The values so far, which seed the dither.
    std::uint64_t count = 0;
    STILLWELL_FIELDS(last, step, repeats, count)
  };

  struct State {
    /// Where periods are rows, the rows so far.
    double rows = 0;
    detail::LocalClock clock;
    detail::Seasons seasons;
    Trend trend;
    Rounding rounding;
    STILLWELL_FIELDS(rows, clock, seasons, trend, rounding)
  };

  static const Declaration<Params>& declaration();
  explicit Seasonal(Params given = {});

  /// Predicts, then learns.
  Output update(State& state, double x, Time time) const;

  /// Keeps periods of whole days in step with local time.
  void change_clocks(State& state, Duration change) const {
    if (is_local_) state.clock.change(change);
  }

  [[nodiscard]] bool needs_time() const { return plan_.interval == 0; }
  [[nodiscard]] Time clock(const State& state) const { return state.clock.newest; }
  void check(const State& state) const;

 private:
  detail::SeasonPlan plan_;
  bool is_local_ = false;
};

}  // namespace stillwell
