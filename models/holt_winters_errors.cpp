// What exponential smoothing knows of its errors: their variance, outliers, and forecast intervals.

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "holt_winters_parts.hpp"

namespace stillwell {
namespace {

/// The variance is the mean of about this many of the latest squared errors.
constexpr std::int64_t kErrorMemory = 1000;
constexpr double kDefaultSmoothingGate = 100;

/// Errors are relative if the season multiplies.
double error_unit(const HoltWintersParams& params, double forecast) {
  return params.multiplicative ? std::abs(forecast) : 1;
}

/// The error above which a value is an outlier.
double outlier_limit(const HoltWintersParams& params, const HoltWinters::State& state) {
  const double gate = params.gate.value_or(kDefaultSmoothingGate);
  if (const auto count = static_cast<double>(state.errors.count); count >= 4) {
    // The gate is wider while the variance rests on few errors.
    return std::sqrt(gate * (1 + (30 / count)) * state.errors.variance);
  }
  // Before that, the season's range is the only scale.
  if (state.season.size() >= 4) {
    const std::vector<double>& seasons = state.adaptive.seasons;
    const auto [low, high] = std::ranges::minmax(seasons.empty() ? state.season : seasons);
    if (high > low) return std::sqrt(gate) * (high - low);
  }
  return std::numeric_limits<double>::infinity();
}

}  // namespace

double HoltWinters::screen(State& state, std::int64_t step, double x, double forecast) const {
  namespace smoothing = detail::smoothing;
  const Params& p = params();
  Errors& errors = state.errors;
  const double unit = error_unit(p, forecast);
  const double error = std::abs(x - forecast) / unit;
  if (is_missing(error * error)) return x;

  if (p.gate || !p.alpha) {
    const double limit = outlier_limit(p, state);
    std::vector<std::int64_t>& earlier = errors.outliers;
    if (error > limit && smoothing::least_error(p, state, step, x, forecast) > limit * unit) {
      earlier.erase(earlier.begin(), std::ranges::lower_bound(earlier, step - p.seasonality));
      const bool is_seasonal =
          p.seasonality > 1 && !earlier.empty() && earlier.front() == step - p.seasonality;
      if (earlier.empty() || earlier.back() < step) earlier.push_back(step);
      if (!is_seasonal && !errors.gated && error > 2 * errors.peak) {
        errors.gated = true;
        return kMissing;
      }
      if (!is_seasonal) smoothing::shift_levels(p, state, x, forecast);
    }
  }
  errors.gated = false;
  errors.count = std::min(errors.count + 1, kErrorMemory);
  errors.variance += ((error * error) - errors.variance) / static_cast<double>(errors.count);
  errors.peak = std::max(error, errors.peak * (1 - (1.0 / kErrorMemory)));
  return x;
}

// An error moves the forecast j steps later by psi[j] times itself, so the variance h steps ahead
// is that of one step times the sum of psi[j]^2 for j < h.
std::vector<double> HoltWinters::forecast_variance(const State& state, Extent horizon) const {
  constexpr std::int64_t kMostSteps = 1'000'000;
  const Params& p = params();
  std::vector<double> results = forecast(state, horizon);
  const std::int64_t steps =
      needs_time() ? std::max<std::int64_t>(1, step_at(state, horizon.duration()) - state.step)
                   : std::ssize(results);
  if (state.errors.count < 2 || steps > kMostSteps) {
    std::ranges::fill(results, kMissing);
    return results;
  }
  const auto [alpha, gamma] = p.alpha ? detail::smoothing::Rates{*p.alpha, gamma_}
                                      : detail::smoothing::leading_rates(p, state);
  // By phase, the sum of the earlier responses that the season has absorbed.
  std::vector<double> absorbed(static_cast<std::size_t>(std::min(p.seasonality, steps)));
  double sum = 0;
  for (std::int64_t j = 0; j < steps; ++j) {
    double psi =
        j == 0 ? 1 : alpha * (1 + (p.beta.value_or(0) * detail::smoothing::trend_steps(p, j)));
    if (!absorbed.empty()) {
      double& earlier = absorbed[static_cast<std::size_t>(j % p.seasonality)];
      psi += gamma * std::exchange(earlier, earlier + (j == 0 || !p.alpha ? psi : 0));
    }
    sum += psi * psi;
    if (const std::int64_t at = j - steps + std::ssize(results); at >= 0) {
      double& result = results[static_cast<std::size_t>(at)];
      result = std::pow(error_unit(p, result), 2) * state.errors.variance * sum;
    }
  }
  return results;
}

}  // namespace stillwell
