#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "stillwell/core/fields.hpp"
#include "stillwell/core/missing.hpp"
#include "stillwell/core/time.hpp"

namespace stillwell::detail {

/// Larger values are clamped to this, so that sums of their squares cannot overflow.
inline constexpr double kLargestReading = 1e100;

/// Local time in seconds, from the midnight in UTC before the first row.
struct LocalClock {
  Time origin = kNoTime;
  Time newest = kNoTime;
  /// The origin's time of day, plus the changes of the clocks since.
  double offset = 0;
  STILLWELL_FIELDS(origin, newest, offset)

  /// Moves to `time` unless it is older than the newest, and returns the local time.
  double advance(Time time);
  void change(Duration by) { offset += std::chrono::duration<double>(by).count(); }
  void check() const;
};

/// What to look for in a series. Lengths are all in rows, or all in seconds.
struct SeasonPlan {
  /// In ascending order.
  std::vector<double> periods;
  /// The cycles of the longest period that are remembered.
  std::int64_t cycles = 8;
  /// The most bins in the shortest period.
  double resolution = 0;
  /// The interval between rows, or 0 to measure it.
  double interval = 0;
  /// Whether to learn how the noise varies with the phase.
  bool has_spreads = false;
};

/// The seasons of a series, refitted now and then to its recent past.
///
/// Time is cut into bins, about as wide as the interval between the first rows, and the mean of
/// each bin is kept. Each period has a profile, with a value for each bin of its cycle.
struct Seasons {
  /// What a value led to. After a new regime, the series has another scale than at the last fit.
  enum class Learnt : std::uint8_t { Nothing, Profiles, NewRegime, NewBins };

  /// The trend at the newest bin and the noise about it, as a fit found them.
  struct Fit {
    double level = kMissing;
    /// For each bin.
    double slope = 0;
    double noise = 0;
    /// The bins that had a value.
    double count = 0;
    /// The usual change from bin to bin. Cycles far from it are left out.
    double roughness = 0;
    /// The spread at a phase where the profiles of the spreads add to 0.
    double spread = 1;
    /// The bins under the trend's moving average.
    double span = 1;
    STILLWELL_FIELDS(level, slope, noise, count, roughness, spread, span)
  };

  /// Whether the rows still come at the interval that the bins were chosen for.
  struct Pace {
    double last_time = 0;
    /// The lead of the intervals that need wider bins, or as a negative number narrower ones.
    double votes = 0;
    /// The time at which there was last no lead.
    double since = 0;
    STILLWELL_FIELDS(last_time, votes, since)
  };

  /// The time and the value of each of the first rows, until the bins are chosen.
  std::vector<double> first_rows;
  /// The width of a bin, or 0 during the first rows.
  double width = 0;
  /// The time at the middle of bin 0.
  double centre = 0;
  /// The bin that the warm-up counts from.
  std::int64_t start = 0;
  /// The newest bin, and its number of rows.
  std::int64_t newest = 0;
  double rows = 0;
  /// The bins' means, by bin modulo the size.
  std::vector<double> history;
  /// The bins filled since the last fit.
  double fresh = 0;
  /// One for each period. It is empty until the period counts.
  std::vector<std::vector<double>> profiles;
  /// The same for the square root of the residuals' size, as a share of its mean.
  std::vector<std::vector<double>> spreads;
  Fit fit;
  Pace pace;
  /// Whether all periods count, except those too short for the bins.
  bool complete = false;
  STILLWELL_FIELDS(first_rows, width, centre, start, newest, rows, history, fresh, profiles,
                   spreads, fit, pace, complete)

  /// Learns from a value. New bins start the warm-up again.
  Learnt add(const SeasonPlan& plan, double time, double x);

  /// The sum of the profiles. A period counts once two of its cycles have been seen.
  [[nodiscard]] double at(const SeasonPlan& plan, double time) const;

  /// The noise's standard deviation at this phase, as a multiple of that over all phases.
  [[nodiscard]] double spread_at(const SeasonPlan& plan, double time) const;

  /// The bins in the shortest period that has at least two.
  [[nodiscard]] double shortest(const SeasonPlan& plan) const;

  void check(const SeasonPlan& plan) const;

 private:
  void choose_bins(const SeasonPlan& plan);
  bool outgrows_bins(const SeasonPlan& plan, double time);
  Learnt record(const SeasonPlan& plan, double time, double x);
  void open_bin(const SeasonPlan& plan, std::int64_t bin);
  Learnt refit(const SeasonPlan& plan);
  void backfit(const SeasonPlan& plan, std::span<double> values, double first, bool is_cold);
  void fit_spreads(const SeasonPlan& plan, std::span<double> residuals, double first);
  [[nodiscard]] double position(double time) const { return (time - centre) / width; }
  [[nodiscard]] double sum_at(const std::vector<std::vector<double>>& parts, const SeasonPlan& plan,
                              double position) const;
  [[nodiscard]] std::size_t capacity(const SeasonPlan& plan) const;
};

}  // namespace stillwell::detail
