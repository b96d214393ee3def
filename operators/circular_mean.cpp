#include "stillwell/operators/circular_mean.hpp"

#include <cmath>
#include <numbers>

namespace stillwell {

const Declaration<CircularMean::Params>& CircularMean::declaration() {
  static const auto declared =
      detail::DecayRule::declare(
          Declaration<Params>("circular_mean", "The mean direction of angles, such as the wind's.")
              .param("window", &Params::window, detail::kWindowRows,
                     "A duration T covers (t - T, t], up to the current row.")
              .evolves(Evolves::Upward)
              .param("min_periods", &Params::min_periods,
                     at_least(0).at_most(detail::kMaxWindowRows),
                     "The fewest values in a window that give a result. Unless given: all of a "
                     "window of rows, or 1 for a duration.")
              .evolves()
              .param("max_rows", &Params::max_rows, detail::kWindowRows, detail::kMaxRowsHelp)
              .evolves(Evolves::Limit))
          .param("period", &Params::period, above(0),
                 "A full turn: 360 for degrees, or 24 for hours of the day.")
          .output("value",
                  "The direction, from 0 up to period. It is missing if the angles cancel out.")
          .details(
              "The direction of the sum of the angles' unit vectors, as in SciPy's circmean. It "
              "covers all rows so far, and then states can be merged, unless window or one of "
              "alpha, span, com and halflife is given. State: 42 bytes, and 8 for each row in a "
              "window, or 16 with a duration; in memory, 24 more a row.")
          .example({})
          .example({{"window", 20}})
          .example({{"window", "5s"}, {"period", 24}})
          .example({{"halflife", "5s"}});
  return declared;
}

void detail::Resultant::add(double radians, double /*origin*/) {
  sines += std::sin(radians);
  cosines += std::cos(radians);
  ++weight;
}

CircularMean::CircularMean(Params params)
    : OperatorBase(params),
      rule_(params, declaration().info(), detail::DecayRule::Need::Optional),
      capacity_(detail::window_capacity(params.window, params.max_rows)) {
  if (has_window()) {
    if (rule_.decays()) refuse("give window or one of alpha, span, com and halflife, not both");
    min_periods_ = detail::window_min_periods(params.window, params.min_periods, capacity_,
                                              declaration().info());
  } else if (params.min_periods) {
    refuse("min_periods needs a window");
  }
}

double CircularMean::update(State& state, double x, Time time) const {
  const double turns = std::remainder(x, params().period) / params().period;
  const double radians = 2 * std::numbers::pi * turns;
  if (has_window()) {
    detail::advance_window(state, radians, time, params().window, capacity_);
  } else {
    const double keep = rule_.advance(state.time, time).keep;
    state.total = {keep * state.total.sines, keep * state.total.cosines, keep * state.total.weight};
    state.total.add(radians);
  }
  return current(state);
}

double CircularMean::current(const State& state) const {
  if (state.values.size() < min_periods_) return kMissing;
  const auto [sines, cosines, weight] = has_window() ? state.summary() : state.total;
  // A shorter resultant is rounding error, and points anywhere.
  if (std::abs(sines) + std::abs(cosines) <= 1e-14 * weight) return kMissing;
  const double period = params().period;
  const double angle = std::atan2(sines, cosines) / (2 * std::numbers::pi) * period;
  if (angle >= 0) return angle;
  return angle + period < period ? angle + period : 0;
}

void CircularMean::check(const State& state) const {
  detail::check_window(state.values, state.times, capacity_, params().window.is_duration());
  const auto [sines, cosines, weight] = state.total;
  require(!is_missing(sines) && !is_missing(cosines) && !is_missing(weight) && weight >= 0,
          "total must be finite, with a weight that is not negative");
}

}  // namespace stillwell
