#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "stillwell/core/chain.hpp"
#include "stillwell/operators/seasons.hpp"

namespace stillwell {

struct SensorCheckParams {
  double threshold = 1;
};

/// Finds spikes, steps and stuck values. Each reading is predicted from the seasons and the last
/// readings, and each kind of error is compared with the errors that the series usually has.
class SensorCheck : public detail::BuiltIn<SensorCheck, SensorCheckParams> {
 public:
  /// A missing row moves only the clock.
  static constexpr bool kStepsOnMissing = true;
  static constexpr std::size_t kFeatures = 5;
  static constexpr std::size_t kHours = 24;
  using Features = std::array<double, kFeatures>;

  struct Output {
    double score = kMissing;
    Flag alarm{};
    Flag spike{};
    Flag step{};
    Flag stuck{};
    STILLWELL_FIELDS(score, alarm, spike, step, stuck)
  };

  /// Discounted least squares, solved by one Gauss-Seidel sweep for each row.
  struct Predictor {
    std::array<Features, kFeatures> products{};
    Features targets{};
    Features weights{};
    STILLWELL_FIELDS(products, targets, weights)
  };

  /// The usual size of the prediction's error: overall, lately, and as a factor for each hour.
  struct Volatility {
    double overall = 0;
    double recent = 0;
    /// Each factor, less 1.
    std::array<double, kHours> hourly{};
    /// The mean size of a change in the reading.
    double change = 0;
    double count = 0;
    STILLWELL_FIELDS(overall, recent, hourly, change, count)
  };

  /// How far a statistic's 99th percentile is above what Gaussian noise would give.
  struct Tail {
    double excess = 0;
    double count = 0;
    STILLWELL_FIELDS(excess, count)
  };

  /// The discounted numbers of rows, and of those whose reading changed.
  struct Chance {
    double rows = 0;
    double changes = 0;
    STILLWELL_FIELDS(rows, changes)
  };

  /// The discounted sums of rows' chances of change, of the squares of runs, and of the runs
  /// that were past the limit that the percentile gives.
  struct Runs {
    double exposure = 0;
    double squares = 0;
    double overdue = 0;
    STILLWELL_FIELDS(exposure, squares, overdue)
  };

  /// A run of equal readings is measured by the changes that were expected during it.
  struct Repeats {
    double run = 0;
    /// The most repeated value, such as 0 for rain, and whether this run is at that value.
    double rest = 0;
    double votes = 0;
    bool resting = false;
    /// A run at rest is compared with all rows, and any other run with the rows not at rest.
    std::array<Chance, kHours> hourly{};
    Runs all_runs;
    Chance active;
    Tail active_runs;
    STILLWELL_FIELDS(run, rest, votes, resting, hourly, all_runs, active, active_runs)
  };

  /// The readings less their season, with spikes replaced by their predictions.
  struct Past {
    /// By row, modulo the size.
    std::array<double, 96> values{};
    /// Exponential moving averages over 4 and 32 rows.
    double fast = 0;
    double slow = 0;
    /// The rows since the level last changed.
    double level_rows = 0;
    /// The mean square of the difference between the newer and the older values.
    double drift = 0;
    double drift_count = 0;
    STILLWELL_FIELDS(values, fast, slow, level_rows, drift, drift_count)
  };

  /// A spell of changes far smaller than usual, which shows that the scales are out of date.
  struct Lull {
    /// A CUSUM, in rows.
    double evidence = 0;
    /// The local time at its start, and its mean change lately.
    double start = 0;
    double change = 0;
    /// The local time at which the latest lull was seen, and whether another had come soon before.
    double seen = kMissing;
    bool recurs = false;
    STILLWELL_FIELDS(evidence, start, change, seen, recurs)
  };

  struct State {
    detail::LocalClock clock;
    detail::Seasons seasons;
    /// The readings since the scales were last forgotten.
    std::uint64_t count = 0;
    /// The last reading, its local time, its season, and its error in units of volatility.
    double reading = 0;
    double time = 0;
    double season = 0;
    double error = 0;
    /// The usual time between readings.
    double interval = 0;
    /// The last readings that were in turn too high, or as a negative number too low.
    double outliers = 0;
    /// The rows left in the current event.
    double event = 0;
    bool stuck = false;
    Past past;
    Predictor predictor;
    Volatility volatility;
    Tail jumps;
    Tail reversals;
    Repeats repeats;
    Lull lull;
    STILLWELL_FIELDS(clock, seasons, count, reading, time, season, error, interval, outliers, event,
                     stuck, past, predictor, volatility, jumps, reversals, repeats, lull)
  };

  static const Declaration<Params>& declaration();
  explicit SensorCheck(Params given = {});

  Output update(State& state, double x, Time time) const;

  void change_clocks(State& state, Duration change) const { state.clock.change(change); }
  [[nodiscard]] bool needs_time() const { return true; }
  [[nodiscard]] Time clock(const State& state) const { return state.clock.newest; }
  void check(const State& state) const;

 private:
  detail::SeasonPlan plan_;
};

}  // namespace stillwell
