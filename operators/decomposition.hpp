#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>
#include <vector>

// The steps of a robust classical decomposition, on evenly spaced values that may be missing.
// Scratch space is kept for each thread, so that fits do not allocate and states stay small.

namespace stillwell::detail::decomposition {

/// The upper median. Reorders the values, of which there must be at least one.
inline double middle(std::span<double> values) {
  const auto at = values.begin() + (std::ssize(values) / 2);
  std::nth_element(values.begin(), at, values.end());
  return *at;
}

/// A profile's value at a position in bins, for a period of `length` bins.
///
/// Within a slot the profile is a line, with van Leer's monotonised central slope. So a smooth
/// season is interpolated, and one that switches between two slots stays sharp.
inline double profile_at(std::span<const double> profile, double length, double position) {
  const std::size_t size = profile.size();
  const double turns = (position / length) + (0.5 / static_cast<double>(size));
  const double place = (turns - std::floor(turns)) * static_cast<double>(size);
  const std::size_t slot = std::min(static_cast<std::size_t>(place), size - 1);
  const double before = profile[slot] - profile[slot == 0 ? size - 1 : slot - 1];
  const double after = profile[slot + 1 == size ? 0 : slot + 1] - profile[slot];
  const double low = std::min(0.0, 2 * std::max(before, after));
  const double high = std::max(0.0, 2 * std::min(before, after));
  const double slope = std::min(std::max((before + after) / 2, low), high);
  return profile[slot] + (slope * (place - static_cast<double>(slot) - 0.5));
}

/// Adds `sign` times a profile to values that start at bin `first`.
void add_profile(std::span<double> values, double first, std::span<const double> profile,
                 double length, double sign);

/// A robust standard deviation about 0, which is positive even if most values are equal.
double noise_of(std::span<const double> values);

/// The geometric mean of the changes between values that differ. It is 0 if all are equal, and
/// missing if there are too few values or changes.
double roughness_of(std::span<const double> values);

/// Writes the centred moving average over `span` values, which removes any season of that period,
/// and returns its usual slope. It ignores spikes, and breaks at level shifts. At least one value
/// must be present, of `2 * span`.
double fit_trend(std::span<double> trend, std::span<const double> values, std::size_t span);

/// Refits a profile, given the residuals that it leaves from bin `first` on.
void refit_profile(std::vector<double>& profile, double length, std::span<const double> residuals,
                   double first, double noise);

}  // namespace stillwell::detail::decomposition
