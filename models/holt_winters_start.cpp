// How exponential smoothing starts: from a warm-up, or from an initial state that is on trial.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "features.hpp"
#include "holt_winters_parts.hpp"

namespace stillwell {
namespace {

using detail::smoothing::is_level;
using detail::smoothing::restart;
using detail::smoothing::warmup_steps;
using detail::smoothing::without;

/// Whether the initial state is estimated again after two seasons. A trend from one pair of values
/// is noisy, and so is the season derived from it.
bool reestimates(const HoltWintersParams& params) { return params.beta && params.seasonality > 1; }

/// The trend for each step, from the values that lie a season apart. If multiplicative, it is a
/// share of the first level: with x[i] = level (1 + g i) season[i], each pair gives
/// x[i + m] - x[i] = g (m x[i] - i (x[i + m] - x[i])).
double slope_over_seasons(const HoltWintersParams& params, std::span<const double> values) {
  const auto season = static_cast<std::size_t>(params.seasonality);
  double rise = 0;
  double run = 0;
  for (std::size_t i = 0; i + season < values.size(); ++i) {
    const double change = values[i + season] - values[i];
    rise += change;
    run += params.multiplicative
               ? (static_cast<double>(season) * values[i]) - (static_cast<double>(i) * change)
               : static_cast<double>(season);
  }
  const bool reaches_zero = run + (rise * static_cast<double>(values.size())) <= 0;
  return params.multiplicative && (run <= 0 || reaches_zero) ? 0 : rise / run;
}

/// The fewest values among which one can be called wild.
constexpr int kLeastScreened = 6;
/// A short warm-up cannot show that a value is wild, so it is done again if so many readings do.
constexpr std::size_t kFirstReadings = 12;

bool screens_first_readings(const HoltWintersParams& params) {
  return detail::smoothing::has_gate(params) && params.seasonality < kLeastScreened;
}

/// Replaces each wild value of the warm-up by a neighbour, and notes it in case it recurs.
void screen_warmup(const HoltWintersParams& params, HoltWinters::State& state) {
  std::vector<double>& values = state.warmup;
  const std::vector<std::size_t> wild = detail::smoothing::wild_values(params, values);
  std::size_t first_kept = 0;
  for (const std::size_t at : wild) first_kept += at == first_kept ? 1 : 0;
  for (const std::size_t at : wild) values[at] = values[at < first_kept ? first_kept : at - 1];
  state.errors.outliers.assign(wild.begin(), wild.end());
}

}  // namespace

std::vector<std::size_t> detail::smoothing::wild_values(const HoltWintersParams& params,
                                                        std::span<const double> values) {
  std::vector<std::size_t> wild;
  if (values.size() < kLeastScreened) return wild;
  std::vector<double> sorted{values.begin(), values.end()};
  std::ranges::sort(sorted);
  const std::size_t trimmed = std::max<std::size_t>(1, sorted.size() / 8);
  const double low = sorted[trimmed];
  const double high = sorted[sorted.size() - 1 - trimmed];
  const double margin = std::sqrt(params.gate.value_or(kDefaultGate)) * (high - low);
  for (std::size_t i = 0; i < values.size() && margin > 0; ++i) {
    if (values[i] < low - margin || values[i] > high + margin) wild.push_back(i);
  }
  return wild;
}

HoltWinters::Output HoltWinters::test_initial_state(State& state, double x, Output output) const {
  if (state.errors.gated) return output;
  Trial& trial = state.trial;
  trial.squares += output.residual * output.residual;
  trial.steps.push_back(state.step);
  trial.values.push_back(x);
  const std::size_t length = detail::smoothing::trial_length(params());
  if (std::sqrt(trial.squares / static_cast<double>(length)) <= params().initial_error) {
    if (trial.values.size() >= length) trial = {.squares = trial.squares};
    return output;
  }
  return warm_up_again(state, std::move(trial));
}

void HoltWinters::screen_first_readings(State& state, double x) const {
  Trial& first = state.trial;
  if (!screens_first_readings(params()) || state.step < 0) return;
  first.steps.push_back(state.step);
  first.values.push_back(x);
  if (first.values.size() < kFirstReadings) return;
  Trial kept = std::exchange(first, {});
  const std::vector<std::size_t> wild = detail::smoothing::wild_values(params(), kept.values);
  if (wild.empty()) return;
  for (const std::size_t at : wild) kept.values[at] = kMissing;
  warm_up_again(state, std::move(kept));
}

HoltWinters::Output HoltWinters::warm_up_again(State& state, Trial readings) const {
  // A warm-up's step 0 is its first reading.
  const auto skipped =
      std::ranges::find_if(readings.values, detail::is_usable) - readings.values.begin();
  if (skipped == std::ssize(readings.values)) return {};
  const std::int64_t first = readings.steps[static_cast<std::size_t>(skipped)];
  const Time origin = needs_time()
                          ? std::min(state.origin + (first * params().step.duration()), state.time)
                          : state.origin;
  restart(state);
  state.origin = origin;
  Output output;
  for (auto i = static_cast<std::size_t>(skipped); i < readings.steps.size(); ++i) {
    readings.steps[i] -= first;
    output = advance(state, readings.steps[i], readings.values[i]);
    if (state.step < 0) return output;
  }
  if (screens_first_readings(params()) && readings.values.size() < kFirstReadings) {
    state.trial = {.steps = std::move(readings.steps), .values = std::move(readings.values)};
  }
  return output;
}

void HoltWinters::warm_up(State& state, std::int64_t step, double x) const {
  const Params& p = params();
  std::vector<double>& values = state.warmup;
  const auto at = static_cast<std::size_t>(step);
  if (at < values.size()) values.back() = x;
  const std::size_t first = values.size();
  const double last = values.empty() ? x : values.back();
  for (std::size_t i = first; i <= at && i < warmup_steps(p); ++i) {
    const double share = static_cast<double>(i + 1 - first) / static_cast<double>(at + 1 - first);
    values.push_back(std::lerp(last, x, share));
  }
  if (values.size() < warmup_steps(p)) return;
  if (detail::smoothing::has_gate(p)) screen_warmup(p, state);
  start(state);
}

/// Adds a value of the second season to those of the first, with forecasts for any gap before it.
void HoltWinters::extend_warmup(State& state, std::int64_t step, double x) const {
  std::vector<double>& values = state.warmup;
  if (step < 2 * params().seasonality) {
    while (std::ssize(values) <= step) values.push_back(expected(state, std::ssize(values)));
    values.back() = x;
  }
  const std::span<const double> added =
      std::span{values}.subspan(static_cast<std::size_t>(state.step));
  if (step >= 2 * params().seasonality || !reestimates(params()) ||
      !std::ranges::all_of(added, detail::is_usable))
    values = {};
}

/// Turns the warm-up's values into a level, a trend and a season.
void HoltWinters::start(State& state) const {
  const Params& p = params();
  const std::vector<double> values = std::exchange(state.warmup, {});
  const auto season = static_cast<std::size_t>(p.seasonality);
  state.adaptive = {};
  const bool detrends = reestimates(p);
  const double slope = detrends ? slope_over_seasons(p, values) : 0;
  // The mean of each phase. With no season, the two values count as two phases.
  std::vector<double> means(detrends ? season : values.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double trend = (p.multiplicative ? 1 : 0) + (slope * static_cast<double>(i));
    double& mean = means[i % means.size()];
    mean =
        i < means.size() ? without(p, values[i], trend) : (mean + without(p, values[i], trend)) / 2;
  }
  state.level =
      std::accumulate(means.begin(), means.end(), 0.0) / static_cast<double>(means.size());
  state.trend = p.multiplicative ? slope * state.level : slope;
  if (p.beta && !detrends) state.trend = values.back() - values.front();
  means.resize(season);
  for (double& part : means) part = without(p, part, state.level);
  state.season = std::move(means);
  if (!is_level(p, state.level) || !detail::all_finite(state.season) || is_missing(state.trend)) {
    restart(state);
    return;
  }
  if (detrends) replay(state, values);
  if (p.average_season.value_or(false) && !is_missing(state.level))
    detail::smoothing::start_candidates(p, state);
}

/// Runs a state estimated for step 0 through the warm-up's values, and on to the current step.
void HoltWinters::replay(State& state, std::span<const double> values) const {
  const std::int64_t now = std::exchange(state.step, 0);
  for (const double x : values.subspan(1)) {
    learn(state, state.step + 1, x);
    if (state.step < 0) return;
  }
  if (now > state.step) {
    learn(state, now, kMissing);
  } else if (std::ssize(values) < 2 * params().seasonality) {
    state.warmup.assign(values.begin(), values.end());
  }
}

}  // namespace stillwell
