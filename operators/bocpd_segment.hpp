#pragma once

// The model of one segment of `bocpd`: a level, perhaps a slope, and AR(1) noise.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numbers>

#include "stillwell/operators/bocpd.hpp"

namespace stillwell::detail::segment {

using Run = Bocpd::Run;

/// The noise prior has the weight of this many rows.
inline constexpr std::int64_t kPriorRows = 2;
/// The noise is estimated from about this many rows, so it may drift.
inline constexpr std::int64_t kNoiseRows = 100;
/// The prior variance of a slope, per row and in units of the noise.
inline constexpr double kSlopeVariance = 1;
/// The last error is carried over up to this many standard deviations, so a jump stays surprising.
inline constexpr double kCarryReach = 6;
/// An innovation counts for at most this many standard deviations.
inline constexpr double kMostInnovation = 4;

/// G((n + 1) / 2) / (G(n / 2) sqrt(pi)) at index n, where G is the gamma function.
inline constexpr auto kStudentFactor = [] {
  std::array<double, kPriorRows + kNoiseRows + 1> factor{0, std::numbers::inv_pi};
  for (std::size_t n = 1; n + 1 < factor.size(); ++n) {
    factor[n + 1] = static_cast<double>(n) / (2 * std::numbers::pi * factor[n]);
  }
  return factor;
}();

/// The error of a prediction.
struct Residual {
  double error;
  /// The error's variance, as a multiple of the noise variance.
  double variance;

  [[nodiscard]] double square() const { return error * error / variance; }

  /// Student's t density, with the noise estimated from `rows` errors and their sum of `squares`.
  [[nodiscard]] double density(std::int64_t rows, double squares) const {
    return kStudentFactor[static_cast<std::size_t>(rows)] / std::sqrt(variance * squares) *
           std::pow(1 + (square() / squares), -0.5 * static_cast<double>(rows + 1));
  }
};

inline double slope_precision(const Run& run) { return run.age_squares + (1 / kSlopeVariance); }
inline double slope(const Run& run) { return run.products / slope_precision(run); }
inline double lead(const Run& run) { return static_cast<double>(run.age) - run.mean_age; }

/// What all runs share for one row.
struct Setting {
  /// The current value and the one before it.
  double x;
  double last;
  /// The noise's autocorrelation.
  double carry;
  double prior_squares;
  double least_noise;
  /// A run that gives `x` no more than this density does not learn from it.
  double as_outlier;
};

inline std::int64_t noise_rows(const Run& run) {
  return kPriorRows + std::min(run.count - 1, kNoiseRows);
}

inline double noise_of(const Run& run, double prior_squares) {
  const double squares = run.trend < 0.5 ? run.flat_squares : run.trend_squares;
  return std::sqrt((prior_squares + squares) / static_cast<double>(noise_rows(run)));
}

/// Ages a run by one row, sets its density, and updates its model unless the value is an outlier.
/// The level and slope are ordinary least squares. Their variances are those of generalised least
/// squares, to which that is close. Returns the error of the likelier of its two models.
inline Bocpd::Error advance(Run& run, const Setting& now) {
  ++run.age;
  const double ahead = lead(run);
  const double r = now.carry;
  const std::int64_t rows = noise_rows(run);
  const double least_squares = static_cast<double>(rows) * now.least_noise * now.least_noise;
  const double flat_squares = std::max(now.prior_squares + run.flat_squares, least_squares);
  const double trend_squares = std::max(now.prior_squares + run.trend_squares, least_squares);
  const auto carried = [&](double last_error, double squares) {
    const double most = kCarryReach * kCarryReach * squares;
    const double per_square = static_cast<double>(rows) * (1 - (r * r));
    if (last_error * last_error * per_square <= most) return r * last_error;
    return r * std::copysign(std::sqrt(most / per_square), last_error);
  };

  const auto steps = static_cast<double>(run.count - 1);
  const double error = now.x - run.mean;
  const Residual flat{error - carried(now.last - run.mean, flat_squares),
                      1 + ((1 - r) / (1 + r + (steps * (1 - r))))};
  const double rise = slope(run);
  const double lever = (ahead * (1 - r)) + r;
  const double precision =
      ((1 - r) * (1 - r) * run.age_squares) + (r * steps) + (1 / kSlopeVariance);
  const Residual sloped{
      error - (rise * ahead) - carried(now.last - run.mean - (rise * (ahead - 1)), trend_squares),
      flat.variance + (lever * lever / precision)};
  const auto miss = [&](double plain, const Residual& residual, double squares) {
    const double unit = std::sqrt(residual.variance * squares / static_cast<double>(rows));
    return Bocpd::Error{std::clamp(2 * plain / unit, -1.0, 1.0),
                        std::clamp(residual.error / unit, -kMostInnovation, kMostInnovation)};
  };
  const Bocpd::Error result = run.trend < 0.5 ? miss(error, flat, flat_squares)
                                              : miss(error - (rise * ahead), sloped, trend_squares);

  const double with_trend = run.trend * sloped.density(rows, trend_squares);
  const double without = run.flat * flat.density(rows, flat_squares);
  run.density = with_trend + without;
  if (run.density <= now.as_outlier) return result;

  const double kept = run.count > kNoiseRows ? kNoiseRows / (kNoiseRows + 1.0) : 1;
  run.flat = without / run.density;
  run.trend = with_trend / run.density;
  run.flat_squares = kept * (run.flat_squares + flat.square());
  run.trend_squares = kept * (run.trend_squares + sloped.square());
  const double share = 1 / static_cast<double>(++run.count);
  run.mean += share * error;
  run.mean_age += share * ahead;
  run.age_squares += (1 - share) * ahead * ahead;
  run.products += (1 - share) * ahead * error;
  return result;
}

}  // namespace stillwell::detail::segment
