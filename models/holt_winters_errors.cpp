// What exponential smoothing knows of its errors: their variance, outliers, and forecast intervals.

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "holt_winters_parts.hpp"

namespace stillwell {
namespace {

/// The variance weighs the nth error by n^2, so that the large errors of a young model fade. In
/// the end it is the mean of about this many of the latest squared errors.
constexpr std::int64_t kErrorMemory = 1000;
/// After a longer gap, an error is neither judged nor recorded.
constexpr std::int64_t kLongestJudgedGap = 1000;

/// Errors are relative if the season multiplies.
double error_unit(const HoltWintersParams& params, double forecast) {
  return params.multiplicative ? std::abs(forecast) : 1;
}

/// The error above which a value is an outlier.
double outlier_limit(const HoltWintersParams& params, const HoltWinters::State& state) {
  const double gate = params.gate.value_or(detail::smoothing::kDefaultGate);
  if (const auto count = static_cast<double>(state.errors.count); count >= 4) {
    // The gate is wider while the variance rests on few errors.
    return std::sqrt(gate * (1 + (30 / count)) * state.errors.variance);
  }
  // Before that, the season's range is the only scale.
  if (state.season.size() >= 4 && !state.trial.open) {
    const std::vector<double>& seasons = state.adaptive.seasons;
    const auto [low, high] = std::ranges::minmax(seasons.empty() ? state.season : seasons);
    if (high > low) return std::sqrt(gate) * (high - low);
  }
  return std::numeric_limits<double>::infinity();
}

/// The steps from the last value that was learnt from to `step`.
std::int64_t steps_since_reading(const HoltWinters::State& state, std::int64_t step) {
  return std::max<std::int64_t>(1, step - (state.errors.step < 0 ? state.step : state.errors.step));
}

void record_error(HoltWinters::Errors& errors, double error) {
  errors.count = std::min(errors.count + 1, 3 * kErrorMemory);
  errors.variance +=
      ((error * error) - errors.variance) * (3 / static_cast<double>(errors.count + 2));
  errors.peak = std::max(error, errors.peak * (1 - (1.0 / kErrorMemory)));
}

/// Notes an outlier, and returns whether there was one a season earlier.
bool outlier_recurs(const HoltWintersParams& p, HoltWinters::Errors& errors, std::int64_t step) {
  std::vector<std::int64_t>& earlier = errors.outliers;
  earlier.erase(earlier.begin(), std::ranges::lower_bound(earlier, step - p.seasonality));
  const bool recurs =
      p.seasonality > 1 && !earlier.empty() && earlier.front() == step - p.seasonality;
  if (earlier.empty() || earlier.back() < step) earlier.push_back(step);
  return recurs;
}

/// Puts a peak that was screened out of the warm-up back into the season.
void restore_peak(const HoltWintersParams& p, HoltWinters::State& state, std::int64_t step,
                  double x, double forecast) {
  namespace smoothing = detail::smoothing;
  const double part = smoothing::without(p, x, forecast);
  if (is_missing(part)) return;
  const std::size_t at = smoothing::phase(state, step);
  state.season[at] = smoothing::with(p, state.season[at], part);
  HoltWinters::Adaptive& all = state.adaptive;
  for (std::size_t i = at; i < all.seasons.size(); i += state.season.size()) {
    all.seasons[i] = smoothing::with(p, all.seasons[i], part);
  }
  if (at < all.recent.size()) all.recent[at] = smoothing::with(p, all.recent[at], part);
  if (at < state.warmup.size()) state.warmup[at] = x;
}

/// Takes back the level's latest jump, if the forecast for `x` is then off by at most `margin`.
bool undo_jump(const HoltWintersParams& p, HoltWinters::State& state, double x, double forecast,
               double margin) {
  namespace smoothing = detail::smoothing;
  const double jump = state.errors.jump;
  if (!smoothing::is_level(p, jump)) return false;
  const double former = smoothing::without(p, forecast, jump);
  if (!(std::abs(x - former) <= margin * error_unit(p, former))) return false;
  smoothing::shift_levels(p, state, smoothing::without(p, p.multiplicative ? 1 : 0, jump));
  state.errors.jump = kMissing;
  return true;
}

/// A reading's error in the units of the variance, and the limit that it is judged by.
struct JudgedError {
  double size;
  double limit;
  /// How much more the error spreads than one of a single step, because of a gap.
  double spread;
};

/// Deals with an outlier, and returns whether to learn from it. The first of a run is ignored, and
/// the level jumps to the second. Only a third shows that the errors have grown.
bool admit_outlier(const HoltWintersParams& p, HoltWinters::State& state, std::int64_t step,
                   double x, double forecast, JudgedError error) {
  namespace smoothing = detail::smoothing;
  HoltWinters::Errors& errors = state.errors;
  const bool after_gated = std::exchange(errors.gated, false);
  const bool after_jump = std::exchange(errors.jumped, false);
  if (undo_jump(p, state, x, forecast, error.limit * error.spread)) {
    const bool is_fault =
        !errors.outliers.empty() && errors.outliers.back() >= step - smoothing::kLongestFault;
    // Faults that keep coming are believed in the end.
    const double most = is_fault ? 2 * std::max(errors.peak, error.limit) : error.size;
    errors.peak = std::max(errors.peak, std::min(error.size, most));
    return true;
  }
  const bool is_full = after_jump || error.limit == 0;
  if (outlier_recurs(p, errors, step)) {
    if (step < 2 * p.seasonality) {
      restore_peak(p, state, step, x, forecast);
    } else {
      record_error(errors, is_full ? error.size : error.limit);
    }
    return true;
  }
  const double shift = smoothing::without(p, x, forecast);
  if ((!after_gated && !after_jump && error.size > 2 * errors.peak) ||
      (p.multiplicative && x < 0)) {
    errors.gated = true;
    return false;
  }
  if (is_full || !after_gated) record_error(errors, is_full ? error.size : error.limit);
  if (smoothing::is_level(p, shift)) {
    smoothing::shift_levels(p, state, shift);
    errors.jump = shift;
    errors.jumped = true;
  }
  return true;
}

}  // namespace

double HoltWinters::screen(State& state, std::int64_t step, double x, double forecast) const {
  namespace smoothing = detail::smoothing;
  const Params& p = params();
  Errors& errors = state.errors;
  const std::int64_t gap = steps_since_reading(state, step);
  const double spread =
      gap == 1 || gap > kLongestJudgedGap ? 1 : std::sqrt(error_growth(state, gap).back());
  const double unit = error_unit(p, forecast) * spread;
  const double error = std::abs(x - forecast) / unit;
  const bool is_judged = gap <= kLongestJudgedGap && !is_missing(error * error);
  const double limit = smoothing::has_gate(p) ? outlier_limit(p, state) : error;
  if (is_judged && error > limit &&
      smoothing::least_error(p, state, step, x, forecast) > limit * unit) {
    if (!admit_outlier(p, state, step, x, forecast, {error, limit, spread})) return kMissing;
  } else {
    errors.gated = errors.jumped = false;
    if (is_judged) record_error(errors, error);
  }
  errors.step = step;
  return x;
}

// An error moves the forecast j steps later by psi[j] times itself, so the variance h steps ahead
// is that of one step times the sum of psi[j]^2 for j < h.
std::vector<double> HoltWinters::error_growth(const State& state, std::int64_t steps) const {
  namespace smoothing = detail::smoothing;
  const Params& p = params();
  const bool has_candidates = smoothing::runs_candidates(p, state);
  const auto [alpha, gamma] =
      has_candidates ? smoothing::leading_rates(p, state) : smoothing::Rates{alpha_, gamma_};
  // Seasons about a fixed line also absorb the level's response.
  const bool absorbs_level = has_candidates && !p.beta;
  // By phase, the sum of the earlier responses that the season has absorbed.
  std::vector<double> absorbed(static_cast<std::size_t>(std::min(p.seasonality, steps)));
  std::vector<double> sums(static_cast<std::size_t>(steps));
  double sum = 0;
  for (std::int64_t j = 0; j < steps; ++j) {
    double psi = j == 0 ? 1 : alpha * (1 + (p.beta.value_or(0) * smoothing::trend_steps(p, j)));
    if (!absorbed.empty()) {
      double& earlier = absorbed[static_cast<std::size_t>(j % p.seasonality)];
      psi += gamma * std::exchange(earlier, earlier + (j == 0 || absorbs_level ? psi : 0));
    }
    sum += psi * psi;
    sums[static_cast<std::size_t>(j)] = sum;
  }
  return sums;
}

std::vector<double> HoltWinters::forecast_variance(const State& state, Extent horizon) const {
  constexpr std::int64_t kMostSteps = 2'000'000;
  const Params& p = params();
  std::vector<double> results = forecast(state, horizon);
  const std::int64_t steps = steps_since_reading(
      state, needs_time() ? step_at(state, horizon.duration()) : state.step + std::ssize(results));
  if (state.errors.count < 2 || steps > kMostSteps) {
    std::ranges::fill(results, kMissing);
    return results;
  }
  double variance = state.errors.variance;
  if (p.initial_error && !detail::smoothing::runs_candidates(p, state)) {
    // Akaike's final prediction error: a fitted season flatters the rows that it was fitted to.
    const auto fitted = static_cast<double>(p.seasonality);
    const double rows = std::max(static_cast<double>(state.step + 1), 2 * fitted);
    variance *= (rows + fitted) / (rows - fitted);
  }
  const std::vector<double> growth = error_growth(state, steps);
  const std::span<const double> last = std::span{growth}.last(results.size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    results[i] = std::pow(error_unit(p, results[i]), 2) * variance * last[i];
  }
  return results;
}

}  // namespace stillwell
