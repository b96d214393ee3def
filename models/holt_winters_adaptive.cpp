// Exponential smoothing whose rates adapt: candidates with fixed rates run side by side, and the
// one with the least discounted squared error leads.
//
// A candidate pairs a rate for the level with a rate for the season, or with no season. Each season
// smooths its phases' values about a fixed line, and each level smooths what its season leaves.
// That is Box and Jenkins' airline model, ARIMA(0,1,1)(0,1,1). Unlike Winters' recursion, it has no
// feedback from the level to the season. So it is stable at all rates, a fast level does not keep
// the season from learning, and candidates can share a season.

#include <algorithm>
#include <array>

#include "holt_winters_parts.hpp"

namespace stillwell::detail::smoothing {
namespace {

constexpr std::array kAlphas{1.0, 0.8, 0.6, 0.4, 0.25, 0.12, 0.05, 0.01};
constexpr std::array kGammas{0.02, 0.12, 0.5};
/// The errors of about the last thousand rows choose the leader.
constexpr double kLossDiscount = 0.999;

std::size_t count_seasons(const HoltWintersParams& p) {
  if (p.seasonality == 0) return 0;
  return p.gamma ? 1 : kGammas.size();
}

/// Candidates are ordered by season, and then by alpha. The last group has no season.
std::size_t count_candidates(const HoltWintersParams& p) {
  return kAlphas.size() * (count_seasons(p) + (p.gamma ? 0 : 1));
}

bool has_candidates(const HoltWintersParams& p, const HoltWinters::State& state) {
  return state.adaptive.candidates.size() == count_candidates(p) &&
         state.adaptive.seasons.size() == count_seasons(p) * state.season.size();
}

/// A young season is the plain mean of its values, so that the first ones do not linger.
double season_rate(const HoltWintersParams& p, std::size_t group, std::int64_t step) {
  if (group >= count_seasons(p)) return 0;
  const auto m = static_cast<double>(p.seasonality);
  return p.gamma.value_or(
      std::max(kGammas[group], m / (std::max(m, static_cast<double>(step)) + (m / 2))));
}

double season_at(const HoltWintersParams& p, const HoltWinters::State& state, std::size_t group,
                 std::int64_t step) {
  if (group >= count_seasons(p)) return p.multiplicative ? 1 : 0;
  return state.adaptive.seasons[(group * state.season.size()) + phase(state, step)];
}

void start_candidates(const HoltWintersParams& p, HoltWinters::State& state) {
  HoltWinters::Adaptive& all = state.adaptive;
  all = {.line = state.level, .slope = state.trend};
  all.candidates.assign(count_candidates(p), {state.level, state.trend});
  for (std::size_t group = 0; group < count_seasons(p); ++group) {
    all.seasons.insert(all.seasons.end(), state.season.begin(), state.season.end());
  }
  if (state.season.empty() || state.step < 0) return;
  const double last = with(p, state.level, state.season[phase(state, state.step)]);
  for (std::size_t i = count_seasons(p) * kAlphas.size(); i < all.candidates.size(); ++i) {
    if (is_level(p, last))
      all.candidates[i].level = std::lerp(state.level, last, kAlphas[i % kAlphas.size()]);
  }
}

/// Updates each season's phase from `x`. In a gap, the leader's forecast stands in for it, so that
/// all phases absorb a change of level alike.
void learn_seasons(const HoltWintersParams& p, HoltWinters::State& state, std::int64_t step,
                   double x) {
  HoltWinters::Adaptive& all = state.adaptive;
  const std::size_t leading = all.leader / kAlphas.size();
  const std::size_t at = phase(state, step);
  const double ahead = trend_steps(p, step - state.step);
  if (is_missing(x)) x = with(p, state.level + (ahead * state.trend), state.season[at]);
  const double part = without(p, x, all.line + (ahead * all.slope));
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
    if (i % kAlphas.size() == 0) season = season_at(p, state, i / kAlphas.size(), step);
    auto& [level, trend, loss] = state.adaptive.candidates[i];
    if (p.multiplicative && level + (ahead * trend) <= 0) trend = 0;
    level += ahead * trend;
    trend *= kept;
    if (is_missing(x)) continue;
    const double error = x - with(p, level, season);
    loss = (kLossDiscount * loss) + (error * error);
    if (!shows_level(p, x, season)) continue;
    const double alpha = kAlphas[i % kAlphas.size()];
    const double adjusted = without(p, x, season);
    trend += beta * alpha * (adjusted - level);
    level = (alpha * adjusted) + ((1 - alpha) * level);
  }
  state.adaptive.slope *= kept;
}

void follow_leader(const HoltWintersParams& p, HoltWinters::State& state) {
  HoltWinters::Adaptive& all = state.adaptive;
  const auto best = std::ranges::min_element(all.candidates, {}, &HoltWinters::Candidate::loss);
  const auto leader = static_cast<std::uint32_t>(best - all.candidates.begin());
  if (const std::size_t group = leader / kAlphas.size(); group != all.leader / kAlphas.size()) {
    for (std::int64_t i = 0; i < p.seasonality; ++i) {
      state.season[phase(state, i)] = season_at(p, state, group, i);
    }
  }
  all.leader = leader;
  state.level = best->level;
  state.trend = best->trend;
}

}  // namespace

Rates leading_rates(const HoltWintersParams& params, const HoltWinters::State& state) {
  const std::size_t leader = state.adaptive.leader;
  return {kAlphas[leader % kAlphas.size()],
          season_rate(params, leader / kAlphas.size(), state.step)};
}

bool adapt(const HoltWintersParams& params, HoltWinters::State& state, std::int64_t step,
           double x) {
  if (!has_candidates(params, state)) start_candidates(params, state);
  HoltWinters::Adaptive& all = state.adaptive;
  const std::int64_t steps = step - state.step;
  if (params.multiplicative && all.line + (2 * trend_steps(params, steps) * all.slope) <= 0) {
    all.slope = 0;
  }
  const bool has_season = !state.season.empty() && steps > 0;
  // Whole seasons of a gap would move all phases alike.
  for (std::int64_t back = has_season ? (steps - 1) % params.seasonality : 0; back > 0; --back) {
    learn_seasons(params, state, step - back, kMissing);
  }
  learn_levels(params, state, step, x);
  if (has_season) learn_seasons(params, state, step, x);
  all.line += trend_steps(params, steps) * all.slope;
  state.step = step;
  follow_leader(params, state);
  return is_level(params, state.level) && !is_missing(state.trend) &&
         !is_missing(all.candidates[all.leader].loss) && is_level(params, all.line) &&
         (state.season.empty() || !is_missing(state.season[phase(state, step)]));
}

void shift_levels(const HoltWintersParams& params, HoltWinters::State& state, double x,
                  double forecast) {
  const double shift = without(params, x, forecast);
  if (!is_level(params, shift)) return;
  state.level = with(params, state.level, shift);
  if (state.adaptive.candidates.empty()) return;
  state.adaptive.line = with(params, state.adaptive.line, shift);
  for (auto& candidate : state.adaptive.candidates) {
    candidate.level = with(params, candidate.level, shift);
  }
}

double least_error(const HoltWintersParams& params, const HoltWinters::State& state,
                   std::int64_t step, double x, double forecast) {
  double least = std::abs(x - forecast);
  if (!has_candidates(params, state)) return least;
  const double ahead = trend_steps(params, step - state.step);
  for (std::size_t i = 0; i < state.adaptive.candidates.size(); i += kAlphas.size()) {
    const HoltWinters::Candidate& fastest = state.adaptive.candidates[i];
    const double season = season_at(params, state, i / kAlphas.size(), step);
    least = std::min(least,
                     std::abs(x - with(params, fastest.level + (ahead * fastest.trend), season)));
  }
  return least;
}

}  // namespace stillwell::detail::smoothing
