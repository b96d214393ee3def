#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <optional>

#include <Eigen/Core>

#include "gps_plane.hpp"
#include "stillwell/models/gps.hpp"

// Noise estimation for `gps`. It uses only the fixes, so a track that is lost or that rejects fixes
// cannot bias it.
//
// Four fixes are split by orthogonal polynomials in time into a velocity, an acceleration and a
// remainder. Noise puts the same variance into each part, independently. So the first two parts can
// select the stretches of steady motion without biasing the third, which is then a sample of noise.

namespace stillwell::detail {

/// The approximate number of recent samples that the learnt accuracy averages over.
inline constexpr std::int64_t kNoiseMemory = 100;
/// Samples are clipped at this multiple of the variance, which 2% of normal noise exceeds.
inline constexpr double kNoiseClip = 4;
/// In metres. A real receiver's error also drifts, which differences do not show.
inline constexpr double kMinLearntAccuracy = 2;
inline constexpr double kMaxLearntAccuracy = 100;

/// Metres from the Earth's centre.
inline Eigen::Vector3d geocentric(const Gps::Fix& fix) {
  const double lat = fix.lat * Plane::kDegree;
  const double lon = fix.lon * Plane::kDegree;
  const double ring = std::cos(lat);
  return Plane::kRadius *
         Eigen::Vector3d{ring * std::cos(lon), ring * std::sin(lon), std::sin(lat)};
}

/// A sample of the variance along each axis, unless the vehicle may have manoeuvred by more than
/// the noise, whose variance is thought to be `variance`.
inline std::optional<double> noise_sample(const std::array<Gps::Fix, 4>& fixes, double variance) {
  // Over about this many seconds, a moving vehicle can hide a manoeuvre between the fixes.
  constexpr double kHidden = 30;
  // The largest motion that counts as steady: a multiple of the variance, plus a constant in m^2.
  constexpr double kSteadyRatio = 2;
  constexpr double kSteady = 200;

  if (fixes.front().time == kNoTime) return std::nullopt;
  const Eigen::Vector3d origin = geocentric(fixes.front());
  Eigen::Array4d seconds = Eigen::Array4d::Zero();
  std::array<Eigen::Vector3d, 3> points;
  for (std::size_t i = 1; i < fixes.size(); ++i) {
    const Gps::Fix& last = fixes[i - 1];
    // A receiver at rest may repeat its fix, which says nothing of the noise once it moves.
    const bool repeats = fixes[i].lat == last.lat && fixes[i].lon == last.lon;
    if (repeats || fixes[i].time <= last.time) return std::nullopt;
    seconds[static_cast<Eigen::Index>(i)] =
        static_cast<double>(elapsed(fixes.front().time, fixes[i].time)) / 1e9;
    points[i - 1] = geocentric(fixes[i]) - origin;
  }
  const auto variance_in = [&](const Eigen::Array4d& part) {
    return ((part[1] * points[0]) + (part[2] * points[1]) + (part[3] * points[2])).squaredNorm() /
           (2 * part.square().sum());
  };
  // Forsythe's recurrence.
  const Eigen::Array4d linear = seconds - seconds.mean();
  const auto next = [&](const Eigen::Array4d& last, const Eigen::Array4d& before) {
    const double norm = last.square().sum();
    return Eigen::Array4d{((linear - ((linear * last.square()).sum() / norm)) * last) -
                          (norm / before.square().sum() * before)};
  };
  const Eigen::Array4d quadratic = next(linear, Eigen::Array4d::Ones());
  const double span = seconds[3] * seconds[3] / (kHidden * kHidden);
  const double motion = variance_in(quadratic) + (std::min(span * span, 1.0) * variance_in(linear));
  const double sample = variance_in(next(quadratic, linear));
  const bool is_steady = motion < (kSteadyRatio * variance) + kSteady;
  // Noise far above the estimate never looks steady, but it zigzags as vehicles do not.
  const bool zigzags = sample > std::max(motion, kNoiseClip * variance) &&
                       sample < kMaxLearntAccuracy * kMaxLearntAccuracy;
  return std::isfinite(sample) && (is_steady || zigzags) ? std::optional{sample} : std::nullopt;
}

inline void learn_noise(Gps::Noise& noise, const Gps::Fix& fix) {
  // The weight of the initial accuracy, in samples.
  constexpr double kFirstWeight = 1;
  // A clipped sample suggests that the noise has grown, and keeps this share of the memory.
  constexpr double kKeptIfClipped = 0.9;

  const auto [a, b, c] = noise.recent;
  if (fix.time == c.time) return;
  noise.recent = {b, c, fix};
  double variance = noise.accuracy * noise.accuracy;
  const std::optional<double> sample = noise_sample({a, b, c, fix}, variance);
  if (!sample) return;
  if (*sample > kNoiseClip * variance) {
    noise.samples = static_cast<std::int64_t>(kKeptIfClipped * static_cast<double>(noise.samples));
  }
  noise.samples = std::min(noise.samples + 1, kNoiseMemory);
  variance += (std::min(*sample, kNoiseClip * variance) - variance) /
              (kFirstWeight + static_cast<double>(noise.samples));
  noise.accuracy = std::clamp(std::sqrt(variance), kMinLearntAccuracy, kMaxLearntAccuracy);
}

}  // namespace stillwell::detail
