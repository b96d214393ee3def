#pragma once

#include <cstdint>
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
};

/// The seasons of a series, refitted now and then to its recent past.
///
/// Time is cut into bins, about as wide as the interval between the first rows, and the mean of
/// each bin is kept. Each period has a profile, with a value for each bin of its cycle.
struct Seasons {
  /// The trend at the newest bin and the noise about it, as a fit found them.
  struct Fit {
    double level = kMissing;
    /// For each bin.
    double slope = 0;
    double noise = 0;
    /// The bins that had a value.
    double count = 0;
    STILLWELL_FIELDS(level, slope, noise, count)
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
  Fit fit;
  /// Whether all periods count, except those too short for the bins.
  bool complete = false;
  STILLWELL_FIELDS(first_rows, width, centre, start, newest, rows, history, fresh, profiles, fit,
                   complete)

  /// Learns from a value. Returns whether the profiles were refitted.
  bool add(const SeasonPlan& plan, double time, double x);

  /// The sum of the profiles. A period counts once two of its cycles have been seen.
  [[nodiscard]] double at(const SeasonPlan& plan, double time) const;

  /// The bins in the shortest period that has at least two.
  [[nodiscard]] double shortest(const SeasonPlan& plan) const;

  void check(const SeasonPlan& plan) const;

 private:
  void choose_bins(const SeasonPlan& plan);
  bool record(const SeasonPlan& plan, double time, double x);
  void open_bin(const SeasonPlan& plan, std::int64_t bin);
  void refit(const SeasonPlan& plan);
  [[nodiscard]] double position(double time) const { return (time - centre) / width; }
  [[nodiscard]] double at_position(const SeasonPlan& plan, double position) const;
  [[nodiscard]] std::size_t capacity(const SeasonPlan& plan) const;
};

}  // namespace stillwell::detail
