#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>

#include "stillwell/models/holt_winters.hpp"

// How a level, a trend and a season combine, with given rates and with adaptive ones.

namespace stillwell::detail::smoothing {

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

/// The rates of the candidate that leads.
struct Rates {
  double alpha;
  double gamma;
};
Rates leading_rates(const HoltWintersParams& params, const HoltWinters::State& state);

/// Advances every candidate to `step`, and updates it from `x` unless that is missing. The state's
/// level, trend and season become the leader's. Returns false if they have overflowed.
bool adapt(const HoltWintersParams& params, HoltWinters::State& state, std::int64_t step, double x);

/// Moves every level so that `forecast` becomes `x`, and leaves the seasons as they are.
void shift_levels(const HoltWintersParams& params, HoltWinters::State& state, double x,
                  double forecast);

/// The smallest of the candidates' errors for `x`, and of the error of `forecast`.
double least_error(const HoltWintersParams& params, const HoltWinters::State& state,
                   std::int64_t step, double x, double forecast);

}  // namespace stillwell::detail::smoothing
