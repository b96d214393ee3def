// Exponential smoothing whose rates adapt: candidates with fixed rates run side by side, and the
// one with the least discounted squared error leads.
//
// A candidate pairs a rate for the level with a rate for the season, or with no season. Each season
// smooths its phases' values about a fixed line, and each level smooths what its season leaves.
// That is Box and Jenkins' airline model, ARIMA(0,1,1)(0,1,1). Unlike Winters' recursion, it has no
// feedback from the level to the season. So it is stable at all rates, a fast level does not keep
// the season from learning, and candidates can share a season. With a trend, the line follows the
// mean of the last season's values, so that the trend stays out of the seasons.

#include <algorithm>
#include <array>
#include <utility>

#include "features.hpp"
#include "holt_winters_parts.hpp"

namespace stillwell::detail::smoothing {
namespace {

constexpr std::array kAlphas{1.0, 0.8, 0.6, 0.4, 0.25, 0.12, 0.05, 0.01};
constexpr std::array kGammas{0.02, 0.12, 0.5};
/// The errors of about the last thousand rows choose the leader.
constexpr double kLossDiscount = 0.999;

std::size_t count_alphas(const HoltWintersParams& p) { return p.alpha ? 1 : kAlphas.size(); }

double alpha_of(const HoltWintersParams& p, std::size_t candidate) {
  return p.alpha.value_or(kAlphas[candidate % kAlphas.size()]);
}

std::size_t group_of(const HoltWintersParams& p, std::size_t candidate) {
  return p.alpha ? candidate : candidate / kAlphas.size();
}

std::size_t count_seasons(const HoltWintersParams& p) {
  if (p.seasonality == 0) return 0;
  return p.gamma ? 1 : kGammas.size();
}

/// Candidates are ordered by season, and then by alpha. The last group has no season.
std::size_t count_candidates(const HoltWintersParams& p) {
  return count_alphas(p) * (count_seasons(p) + (p.gamma ? 0 : 1));
}

bool has_candidates(const HoltWintersParams& p, const HoltWinters::State& state) {
  return state.adaptive.candidates.size() == count_candidates(p) &&
         state.adaptive.seasons.size() == count_seasons(p) * state.season.size() &&
         state.adaptive.recent.size() == (p.beta ? state.season.size() : 0);
}

/// A young season is the plain mean of its values, so that the first ones do not linger.
double season_rate(const HoltWintersParams& p, std::size_t group, std::int64_t step) {
  if (group >= count_seasons(p)) return 0;
  const auto m = static_cast<double>(p.seasonality);
  if (p.gamma && !p.average_season.value_or(false)) return *p.gamma;
  return std::max(p.gamma.value_or(kGammas[group]),
                  m / (std::max(m, static_cast<double>(step)) + (m / 2)));
}

double season_at(const HoltWintersParams& p, const HoltWinters::State& state, std::size_t group,
                 std::int64_t step) {
  if (group >= count_seasons(p)) return p.multiplicative ? 1 : 0;
  return state.adaptive.seasons[(group * state.season.size()) + phase(state, step)];
}

/// Moves the line by as much as `x` moves the mean of the last season's values.
void move_line(const HoltWintersParams& p, HoltWinters::State& state, std::size_t at, double x) {
  HoltWinters::Adaptive& all = state.adaptive;
  const double change = (x - std::exchange(all.recent[at], x)) / static_cast<double>(p.seasonality);
  all.mean += change;
  if (!p.multiplicative) {
    all.line += change;
    return;
  }
  // The season scales the trend in each change, which would leave a ripple in the line.
  const double line =
      std::max(all.line + change + (state.trend * (1 - state.season[at])), all.mean / 2);
  if (line > 0) all.line = line;
}

/// Carries the line along the trend through whole seasons without a value.
void skip_seasons(const HoltWintersParams& p, HoltWinters::State& state, std::int64_t steps) {
  HoltWinters::Adaptive& all = state.adaptive;
  const double rise = trend_steps(p, steps) * state.trend;
  if (!is_level(p, all.line + rise)) return;
  all.line += rise;
  all.mean += rise;
  for (std::size_t i = 0; i < all.recent.size(); ++i) {
    all.recent[i] += rise * (p.multiplicative ? state.season[i] : 1);
  }
}

/// Updates each season's phase from `x`. In a gap, the leader's forecast stands in for it, so that
/// all phases absorb a change of level alike.
void learn_seasons(const HoltWintersParams& p, HoltWinters::State& state, std::int64_t step,
                   double x) {
  HoltWinters::Adaptive& all = state.adaptive;
  const std::size_t leading = group_of(p, all.leader);
  const std::size_t at = phase(state, step);
  const double ahead = trend_steps(p, step - state.step);
  if (is_missing(x)) x = with(p, state.level + (ahead * state.trend), state.season[at]);
  if (!all.recent.empty()) move_line(p, state, at, x);
  const double part = without(p, x, all.line);
  for (std::size_t group = 0; group < count_seasons(p); ++group) {
    double& season = all.seasons[(group * state.season.size()) + at];
    season += season_rate(p, group, step) * (part - season);
    if (group == leading) state.season[at] = season;
  }
}

void learn_levels(const HoltWintersParams& p, HoltWinters::State& state, std::int64_t step,
                  double x) {
  const double ahead = trend_steps(p, step - state.step);
  const double kept =
      p.damping == 1 ? 1 : std::pow(p.damping, static_cast<double>(step - state.step));
  const double beta = p.beta.value_or(0);
  double season = 0;
  for (std::size_t i = 0; i < state.adaptive.candidates.size(); ++i) {
    if (p.alpha || i % kAlphas.size() == 0) season = season_at(p, state, group_of(p, i), step);
    auto& [level, trend, loss] = state.adaptive.candidates[i];
    if (p.multiplicative && level + (ahead * trend) <= 0) trend = 0;
    level += ahead * trend;
    trend *= kept;
    if (is_missing(x)) continue;
    const double error = x - with(p, level, season);
    loss = (kLossDiscount * loss) + (error * error);
    if (!shows_level(p, x, season)) continue;
    const double alpha = alpha_of(p, i);
    const double adjusted = without(p, x, season);
    trend += beta * alpha * (adjusted - level);
    level = (alpha * adjusted) + ((1 - alpha) * level);
  }
}

void follow_leader(const HoltWintersParams& p, HoltWinters::State& state) {
  HoltWinters::Adaptive& all = state.adaptive;
  const auto best = std::ranges::min_element(all.candidates, {}, &HoltWinters::Candidate::loss);
  const auto leader = static_cast<std::uint32_t>(best - all.candidates.begin());
  if (const std::size_t group = group_of(p, leader); group != group_of(p, all.leader)) {
    for (std::int64_t i = 0; i < p.seasonality; ++i) {
      state.season[phase(state, i)] = season_at(p, state, group, i);
    }
  }
  all.leader = leader;
  state.level = best->level;
  state.trend = best->trend;
}

}  // namespace

void start_candidates(const HoltWintersParams& p, HoltWinters::State& state) {
  HoltWinters::Adaptive& all = state.adaptive;
  all = {.line = state.level};
  all.candidates.assign(count_candidates(p), {state.level, state.trend});
  for (std::size_t group = 0; group < count_seasons(p); ++group) {
    all.seasons.insert(all.seasons.end(), state.season.begin(), state.season.end());
  }
  if (state.season.empty()) return;
  if (p.beta) all.recent.resize(state.season.size());
  for (std::int64_t age = 0; age < std::ssize(all.recent); ++age) {
    const std::size_t at = phase(state, state.step + p.seasonality - age);
    all.recent[at] =
        with(p, state.level - (static_cast<double>(age) * state.trend), state.season[at]);
    all.mean += all.recent[at] / static_cast<double>(p.seasonality);
  }
  if (state.step < 0) return;
  const double last = with(p, state.level, state.season[phase(state, state.step)]);
  for (std::size_t i = count_seasons(p) * count_alphas(p); i < all.candidates.size(); ++i) {
    if (is_level(p, last)) all.candidates[i].level = std::lerp(state.level, last, alpha_of(p, i));
  }
}

Rates leading_rates(const HoltWintersParams& params, const HoltWinters::State& state) {
  const std::size_t leader = state.adaptive.leader;
  return {alpha_of(params, leader), season_rate(params, group_of(params, leader), state.step)};
}

bool adapt(const HoltWintersParams& params, HoltWinters::State& state, std::int64_t step,
           double x) {
  if (!has_candidates(params, state)) start_candidates(params, state);
  HoltWinters::Adaptive& all = state.adaptive;
  const std::int64_t steps = step - state.step;
  const bool has_season = !state.season.empty() && steps > 0;
  // Whole seasons of a gap would move all phases alike.
  const std::int64_t filled = has_season ? (steps - 1) % params.seasonality : 0;
  if (has_season && steps - 1 > filled) skip_seasons(params, state, steps - 1 - filled);
  for (std::int64_t back = filled; back > 0; --back) {
    learn_seasons(params, state, step - back, kMissing);
  }
  learn_levels(params, state, step, x);
  if (has_season) learn_seasons(params, state, step, x);
  state.step = step;
  const std::size_t led = group_of(params, all.leader);
  follow_leader(params, state);
  if ((filled > 0 || group_of(params, all.leader) != led) && !all_finite(state.season))
    return false;
  return is_level(params, state.level) && !is_missing(state.trend) &&
         !is_missing(all.candidates[all.leader].loss) && is_level(params, all.line) &&
         (state.season.empty() || !is_missing(state.season[phase(state, step)]));
}

void shift_levels(const HoltWintersParams& params, HoltWinters::State& state, double shift) {
  state.level = with(params, state.level, shift);
  if (state.adaptive.candidates.empty()) return;
  state.adaptive.line = with(params, state.adaptive.line, shift);
  state.adaptive.mean = with(params, state.adaptive.mean, shift);
  for (double& value : state.adaptive.recent) value = with(params, value, shift);
  for (auto& candidate : state.adaptive.candidates) {
    candidate.level = with(params, candidate.level, shift);
  }
}

double least_error(const HoltWintersParams& params, const HoltWinters::State& state,
                   std::int64_t step, double x, double forecast) {
  double least = std::abs(x - forecast);
  if (!has_candidates(params, state)) return least;
  const double ahead = trend_steps(params, step - state.step);
  for (std::size_t i = 0; i < state.adaptive.candidates.size(); i += count_alphas(params)) {
    const HoltWinters::Candidate& fastest = state.adaptive.candidates[i];
    const double season = season_at(params, state, group_of(params, i), step);
    least = std::min(least,
                     std::abs(x - with(params, fastest.level + (ahead * fastest.trend), season)));
  }
  return least;
}

}  // namespace stillwell::detail::smoothing
