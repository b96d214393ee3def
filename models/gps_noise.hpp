#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <cstdint>
#include <optional>

#include "gps_plane.hpp"
#include "stillwell/models/gps.hpp"

// Noise estimation for `gps`. It uses only the fixes, so a track that is lost or that rejects fixes
// cannot bias it.

namespace stillwell::detail {

/// The approximate number of recent samples that the learnt accuracy averages over.
inline constexpr std::int64_t kNoiseMemory = 100;

/// A sample of the variance along each axis. The third divided difference of four fixes cancels any
/// steady acceleration, and leaves their noise if they are close in time.
inline std::optional<double> noise_sample(const std::array<Gps::Fix, 4>& fixes) {
  constexpr double kLongestSpan = 7;
  if (fixes.front().time == kNoTime) return std::nullopt;
  std::array<double, 4> seconds{};
  for (std::size_t i = 1; i < fixes.size(); ++i) {
    const Gps::Fix& last = fixes[i - 1];
    seconds[i] = static_cast<double>(elapsed(fixes.front().time, fixes[i].time)) / 1e9;
    // A receiver at rest may repeat its fix, which says nothing of the noise once it moves.
    const bool repeats = fixes[i].lat == last.lat && fixes[i].lon == last.lon;
    if (repeats || seconds[i] <= seconds[i - 1] || seconds[i] > kLongestSpan) return std::nullopt;
  }
  const Plane plane{fixes.front().lat, fixes.front().lon, 0};
  Plane::Point difference;
  double squares = 0;
  for (std::size_t i = 0; i < fixes.size(); ++i) {
    double weight = 1;
    for (std::size_t j = 0; j < fixes.size(); ++j) weight /= i == j ? 1 : seconds[i] - seconds[j];
    if (i > 0) difference += weight * plane.project(fixes[i].lat, fixes[i].lon);
    squares += weight * weight;
  }
  return std::norm(difference) / (2 * squares);
}

inline void learn_noise(Gps::Noise& noise, const Gps::Fix& fix) {
  // The weight of the initial accuracy, in samples.
  constexpr std::int64_t kPrior = 8;
  // Samples are clipped at this multiple of the variance, which 2% of normal noise exceeds.
  constexpr double kClip = 4;
  // In metres. A real receiver's error also drifts, which differences do not show.
  constexpr double kMinAccuracy = 2;
  constexpr double kMaxAccuracy = 100;

  const auto [a, b, c] = noise.recent;
  if (fix.time == c.time) return;
  noise.recent = {b, c, fix};
  const std::optional<double> sample = noise_sample({a, b, c, fix});
  if (!sample) return;
  noise.samples = std::min(noise.samples + 1, kNoiseMemory);
  double variance = noise.accuracy * noise.accuracy;
  variance += (std::min(*sample, kClip * variance) - variance) /
              static_cast<double>(kPrior + noise.samples);
  noise.accuracy = std::clamp(std::sqrt(variance), kMinAccuracy, kMaxAccuracy);
}

}  // namespace stillwell::detail
