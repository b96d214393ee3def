#pragma once

#include <algorithm>
#include <cstddef>

#include "stillwell/operators/sensor_check.hpp"

// What the checks of errors and of runs share.

namespace stillwell::sensing {

inline constexpr double kHour = 3600;
inline constexpr double kDay = 24 * kHour;
/// What the estimates remember: in the long run, lately, and for each hour of the day.
inline constexpr double kMemoryRows = 1000;
inline constexpr double kRecentRows = 24;
inline constexpr double kHourlyDays = 40;

/// A reading, with what the checks need to know of its time.
struct Reading {
  /// The value less its season.
  double value;
  double change;
  double season_change;
  /// How much larger than usual the error may be, after a gap.
  double stretch;
  std::size_t hour;
};

/// A quotient that stays finite when the series has had no noise.
inline double ratio(double size, double usual) {
  return size > 0 ? size / std::max(usual, size / 1e9) : 0;
}

/// Stochastic approximation of the percentile, in steps that shrink as rows accumulate.
inline void learn_percentile(SensorCheck::Tail& tail, double gaussian, double size) {
  tail.count = std::min(tail.count + 1, 4 * kMemoryRows);
  const double percentile = gaussian + tail.excess;
  const double step = 20 * percentile / (tail.count + 250);
  tail.excess = std::max(0.0, tail.excess + (step * (size > percentile ? 0.99 : -0.01)));
}

/// Scores the current run of equal readings, and learns from it.
double stuck_score(SensorCheck::State& state, const Reading& reading);

}  // namespace stillwell::sensing
