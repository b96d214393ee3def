#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "stillwell/models/holt_winters.hpp"

// How a level, a trend and a season combine, with given rates and with adaptive ones.

namespace stillwell::detail::smoothing {

inline constexpr double kDefaultGate = 100;
/// An excursion of at most this many steps is a fault, rather than the series' own behaviour.
inline constexpr int kLongestFault = 4;

inline bool has_gate(const HoltWintersParams& params) { return params.gate || !params.alpha; }

/// Whether the candidates make the forecast, rather than Winters' recursion.
inline bool runs_candidates(const HoltWintersParams& params, const HoltWinters::State& state) {
  return !params.alpha ||
         (params.average_season.value_or(false) && !state.adaptive.candidates.empty());
}

inline std::size_t warmup_steps(const HoltWintersParams& params) {
  // The trend is measured between two values of one phase, so it takes a season and a step.
  const auto season = static_cast<std::size_t>(params.seasonality);
  return std::max<std::size_t>(2, params.beta ? season + 1 : season);
}

/// The number of readings that test an initial state.
inline std::size_t trial_length(const HoltWintersParams& params) {
  return std::max<std::size_t>(32, 2 * static_cast<std::size_t>(params.seasonality));
}

/// Forgets all but the time, so that the model warms up afresh.
inline void restart(HoltWinters::State& state) {
  state = {.season = {}, .warmup = {}, .time = state.time};
}

inline std::size_t phase(const HoltWinters::State& state, std::int64_t step) {
  return static_cast<std::size_t>(step) % state.season.size();
}

/// Removes a component (the season or the level) from `x`.
inline double without(const HoltWintersParams& params, double x, double part) {
  return params.multiplicative ? x / part : x - part;
}

inline double with(const HoltWintersParams& params, double x, double part) {
  return params.multiplicative ? x * part : x + part;
}

inline bool is_level(const HoltWintersParams& params, double x) {
  return !is_missing(x) && (x > 0 || !params.multiplicative);
}

/// Dividing by a seasonal factor near 0 would turn noise into a wild level.
inline bool shows_level(const HoltWintersParams& params, double x, double season) {
  constexpr double kLeastFactor = 0.01;
  return !params.multiplicative || (x > 0 && season >= kLeastFactor);
}

/// The multiple of the trend that the level gains in so many steps.
inline double trend_steps(const HoltWintersParams& params, std::int64_t count) {
  const double damping = params.damping;
  const auto steps = static_cast<double>(count);
  if (damping == 1 || count == 1) return steps * damping;
  return damping * std::expm1(steps * std::log(damping)) / (damping - 1);
}

/// The gamma past which Winters' recursion is unstable. It is not positive if it is for any gamma.
double gamma_limit(const HoltWintersParams& params);

/// The places of the values that lie far outside the range of the others, in order.
std::vector<std::size_t> wild_values(const HoltWintersParams& params,
                                     std::span<const double> values);

/// Starts every candidate from the state's level, trend and season.
void start_candidates(const HoltWintersParams& params, HoltWinters::State& state);

/// The rates of the candidate that leads.
struct Rates {
  double alpha;
  double gamma;
};
Rates leading_rates(const HoltWintersParams& params, const HoltWinters::State& state);

/// Advances every candidate to `step`, and updates it from `x` unless that is missing. The state's
/// level, trend and season become the leader's. Returns false if they have overflowed.
bool adapt(const HoltWintersParams& params, HoltWinters::State& state, std::int64_t step, double x);

/// Adds `shift` to every level, or multiplies by it, and leaves the seasons as they are.
void shift_levels(const HoltWintersParams& params, HoltWinters::State& state, double shift);

/// The smallest of the candidates' errors for `x`, and of the error of `forecast`.
double least_error(const HoltWintersParams& params, const HoltWinters::State& state,
                   std::int64_t step, double x, double forecast);

}  // namespace stillwell::detail::smoothing
