#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include <Eigen/Core>

#include "gps_plane.hpp"
#include "stillwell/models/gps.hpp"

// Noise estimation for `gps`. It uses only the fixes, so a track that is lost or that rejects fixes
// cannot bias it. A receiver's error is modelled as white noise plus a drift, a random walk.
//
// Four fixes are split by orthogonal polynomials in time into a velocity, an acceleration and a
// remainder. White noise puts the same variance into each part, independently. So the first two
// parts can select the stretches of steady motion without biasing the third, which is then a sample
// of noise.
//
// The drift is found at rest, from the steps between fixes. White noise takes back half of each
// step in the next, a drift takes back nothing, and a vehicle goes on the same way for many steps.

namespace stillwell::detail {

/// The approximate number of recent samples that the learnt noise averages over.
inline constexpr std::int64_t kNoiseMemory = 100;
/// Samples are clipped at this multiple of the variance, which 2% of normal noise exceeds.
inline constexpr double kNoiseClip = 4;
/// In metres. A receiver that smooths its fixes has errors that differences do not show.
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

/// Four fixes at increasing times.
struct Stretch {
  explicit Stretch(const std::array<Gps::Fix, 4>& fixes) {
    const Eigen::Vector3d origin = geocentric(fixes.front());
    Eigen::Array4d times = Eigen::Array4d::Zero();
    std::array<Eigen::Vector3d, 3> points;
    for (std::size_t i = 1; i < fixes.size(); ++i) {
      times[static_cast<Eigen::Index>(i)] =
          static_cast<double>(elapsed(fixes.front().time, fixes[i].time)) / 1e9;
      points[i - 1] = geocentric(fixes[i]) - origin;
    }
    seconds = times[3];
    steps = {points[0], points[1] - points[0], points[2] - points[1]};
    const auto variance_in = [&](const Eigen::Array4d& part) {
      return ((part[1] * points[0]) + (part[2] * points[1]) + (part[3] * points[2])).squaredNorm() /
             (2 * part.square().sum());
    };
    // Forsythe's recurrence.
    const Eigen::Array4d linear = times - times.mean();
    const auto next = [&](const Eigen::Array4d& last, const Eigen::Array4d& before) {
      const double norm = last.square().sum();
      return Eigen::Array4d{((linear - ((linear * last.square()).sum() / norm)) * last) -
                            (norm / before.square().sum() * before)};
    };
    const Eigen::Array4d quadratic = next(linear, Eigen::Array4d::Ones());
    velocity = variance_in(linear);
    acceleration = variance_in(quadratic);
    remainder = variance_in(next(quadratic, linear));
  }

  double seconds;
  std::array<Eigen::Vector3d, 3> steps;
  /// The variance along each axis in each of the three parts.
  double velocity;
  double acceleration;
  double remainder;
};

/// Whether the fixes scatter more than they travel, as they do more often than not at rest.
inline bool is_aimless(const Stretch& stretch) {
  return stretch.velocity < 2 * stretch.remainder && stretch.acceleration < 4 * stretch.remainder;
}

/// Learns from the remainder, unless the vehicle may have manoeuvred by more than the noise.
inline void learn_accuracy(Gps::Noise& noise, const Stretch& stretch) {
  // Over about this many seconds, a moving vehicle can hide a manoeuvre between the fixes.
  constexpr double kHidden = 30;
  // The largest motion that counts as steady: a multiple of the variance, plus a constant in m^2.
  constexpr double kSteadyRatio = 2;
  constexpr double kSteady = 200;
  // The multiple of the variance that a first sample may be. It falls with the squared count.
  constexpr double kFirstClip = 60;
  // A clipped sample suggests that the noise has grown, and keeps this share of the memory.
  constexpr double kKeptIfClipped = 0.9;
  constexpr double kAimlessWeight = 0.06;
  constexpr double kMost = kMaxLearntAccuracy * kMaxLearntAccuracy;

  double variance = noise.accuracy * noise.accuracy;
  const double span = stretch.seconds * stretch.seconds / (kHidden * kHidden);
  const double motion = stretch.acceleration + (std::min(span * span, 1.0) * stretch.velocity);
  const double sample = stretch.remainder;
  const bool is_steady = motion < (kSteadyRatio * variance) + kSteady;
  // Noise far above the estimate never looks steady, but it zigzags as vehicles do not.
  const bool zigzags = sample > std::max(motion, kNoiseClip * variance) && sample < kMost;
  // One aimless stretch may be a U-turn, so a wide or slow one counts only if most are aimless.
  noise.aimless += kAimlessWeight * ((is_aimless(stretch) ? 1 : 0) - noise.aimless);
  const auto count = static_cast<double>(1 + noise.samples);
  const double early = kFirstClip * variance / (count * count);
  const double widest = noise.aimless > 0.5 ? kNoiseClip * kMost : early / std::max(span, 1.0);
  const bool scatters = is_aimless(stretch) && sample < widest;
  if (!is_steady && !zigzags && !scatters) return;
  if (sample > kNoiseClip * variance) {
    noise.samples = static_cast<std::int64_t>(kKeptIfClipped * static_cast<double>(noise.samples));
  }
  noise.samples = std::min(noise.samples + 1, kNoiseMemory);
  const double clipped = std::min(sample, (kNoiseClip * variance) + (scatters ? early : 0));
  // The initial accuracy weighs as one sample.
  variance += (clipped - variance) / static_cast<double>(1 + noise.samples);
  noise.accuracy = std::clamp(std::sqrt(variance), kMinLearntAccuracy, kMaxLearntAccuracy);
}

/// Learns from the newest step if the vehicle may be at rest. The variance of a random walk's step
/// is that of the observed step plus twice the covariance of two consecutive steps.
inline void learn_drift(Gps::Steps& steps, const Stretch& stretch, double variance) {
  constexpr double kCourseWeight = 0.15;
  // At rest, the squares of the course and of a step are below these multiples of the variance.
  constexpr double kRestCourse = 2;
  constexpr double kRestStep = 15;
  // Steady motion adds three times its squared step. Taking off more also covers a manoeuvre.
  constexpr double kOnward = 12;

  const auto& [first, second, third] = stretch.steps;
  // The course ends a fix before the newest step, so the two share no white noise.
  Eigen::Map<Eigen::Vector3d> course{steps.course.data()};
  course += kCourseWeight * (first - course);
  const double square = third.squaredNorm() / 2;
  if (course.squaredNorm() / 2 > kRestCourse * variance ||
      std::max(square, second.squaredNorm() / 2) > kRestStep * variance) {
    return;
  }
  steps.samples = std::min(steps.samples + 1, kNoiseMemory);
  const double weight = 1 / static_cast<double>(steps.samples);
  const double lasting = square + third.dot(second) - (kOnward * third.dot(course) / 2);
  steps.variance += weight * (square - steps.variance);
  steps.lasting += weight * (lasting - steps.lasting);
}

inline void learn_noise(Gps::Noise& noise, const Gps::Fix& fix) {
  const auto [a, b, c] = noise.recent;
  if (fix.time <= c.time) return;
  // A receiver may repeat its last fix, which says nothing of the noise.
  if (fix.lat == c.lat && fix.lon == c.lon) {
    noise.roughness.reset();
    return;
  }
  noise.recent = {b, c, fix};
  if (a.time == kNoTime || a.time >= b.time || b.time >= c.time) return;
  const Stretch stretch{{a, b, c, fix}};
  if (!std::isfinite(stretch.remainder)) return;
  noise.roughness = std::max(std::sqrt(stretch.remainder), noise.roughness.value_or(0) / 2);
  learn_accuracy(noise, stretch);
  learn_drift(noise.steps, stretch, noise.accuracy * noise.accuracy);
}

/// The accuracy of the newest fix. It is below the long-run estimate only while the fixes lie on a
/// smooth curve far more closely than that estimate allows.
inline double learnt_accuracy(const Gps::Noise& noise) {
  constexpr double kMargin = 30;
  constexpr double kFinest = 0.005;
  if (!noise.roughness) return noise.accuracy;
  return std::min(noise.accuracy, std::max(kMargin * *noise.roughness, kFinest));
}

/// The variance that the drift gains between two fixes. It is 0 unless the evidence is clear.
inline double learnt_drift(const Gps::Noise& noise) {
  // The share of a step that may seem to last by chance, besides the sampling error.
  constexpr double kChance = 0.2;
  const Gps::Steps& steps = noise.steps;
  if (steps.variance <= 0 || steps.samples == 0) return 0;
  const double share = (steps.lasting / steps.variance) - kChance -
                       (1 / std::sqrt(static_cast<double>(steps.samples)));
  const double accuracy = learnt_accuracy(noise);
  return 2 * std::min(std::clamp(share, 0.0, 1.0) * accuracy * accuracy, steps.variance);
}

/// The metres by which the fixes seem to scatter, learnt or not. It is 0 if they seem to travel.
inline double apparent_scatter(const Gps::Noise& noise) {
  constexpr double kOften = 0.4;
  const double roughness = noise.roughness.value_or(0);
  const bool is_noise = noise.aimless > kOften && roughness < 3 * kMaxLearntAccuracy;
  return is_noise ? std::min(roughness, kMaxLearntAccuracy) : 0;
}

inline bool is_valid_noise(const Gps::Noise& noise) {
  const Gps::Steps& steps = noise.steps;
  const auto is_size = [](double x) { return x >= 0 && std::isfinite(x); };
  return is_size(noise.aimless) && noise.aimless <= 1 && is_size(noise.roughness.value_or(0)) &&
         is_size(steps.variance) && std::isfinite(steps.lasting) && steps.samples >= 0 &&
         steps.samples <= kNoiseMemory &&
         std::ranges::all_of(steps.course, [](double x) { return std::isfinite(x); });
}

}  // namespace stillwell::detail
