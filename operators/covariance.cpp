#include "stillwell/operators/covariance.hpp"

#include <fmt/format.h>

namespace stillwell {

const Declaration<Covariance::Params>& Covariance::declaration() {
  static const auto declared =
      detail::DecayRule::declare(
          Declaration<Params>("covariance", "The covariance and correlation of two inputs.")
              .param("window", &Params::window, detail::kWindowRows,
                     "A duration T covers (t - T, t], up to the current row.")
              .evolves(Evolves::Upward)
              .param("min_periods", &Params::min_periods,
                     at_least(0).at_most(detail::kMaxWindowRows),
                     "The fewest pairs in a window that give a result. Unless given: all of a "
                     "window of rows, or 1 for a duration.")
              .evolves()
              .param("max_rows", &Params::max_rows, detail::kWindowRows, detail::kMaxRowsHelp)
              .evolves(Evolves::Limit))
          .param("adjust", &Params::adjust, "With decay, chooses the weights, as in ema.")
          .param("ddof", &Params::ddof, at_least(0),
                 "cov divides by the count minus this. With decay, 1 corrects for a small sample "
                 "and 0 does not.")
          .evolves()
          .output("cov", "The covariance.")
          .output("corr", "Pearson's correlation, or missing unless both inputs vary.")
          .details(
              "It covers all rows so far, and then states can be merged, unless window or one of "
              "alpha, span, com and halflife is given. The results are those of pandas' expanding, "
              "rolling and ewm after dropna(). A row is missing if either input is, or is past "
              "1e150 in size, where products overflow. In a window, rows at equal times get equal "
              "weights, and a "
              "row that has left it leaves no rounding error. State: 90 bytes, and 16 for each row "
              "in a window, or 24 with a duration; in memory, 72 more a row.")
          .example({{"window", 20}}, 2)
          .example({}, 2)
          .example({{"window", "5s"}, {"ddof", 0}}, 2)
          .example({{"alpha", 0.1}}, 2)
          .example({{"halflife", "5s"}, {"adjust", false}}, 2);
  return declared;
}

Covariance::Covariance(Params params)
    : OperatorBase(params),
      rule_(params, declaration().info(), detail::DecayRule::Need::Optional),
      capacity_(detail::window_capacity(params.window, params.max_rows)) {
  if (rule_.decays()) {
    if (has_window()) refuse("give window or one of alpha, span, com and halflife, not both");
    if (params.ddof > 1) refuse(fmt::format("ddof must be 0 or 1 with decay, not {}", params.ddof));
  } else if (!params.adjust) {
    refuse("adjust needs one of alpha, span, com and halflife");
  }
  if (has_window()) {
    min_periods_ = detail::window_min_periods(params.window, params.min_periods, capacity_,
                                              declaration().info());
  } else if (params.min_periods) {
    refuse("min_periods needs a window");
  }
}

Covariance::Output Covariance::current(const State& state) const {
  const detail::Comoments moments = has_window() ? state.summary() : state.moments;
  if (moments.weight == 0 || state.values.size() < min_periods_) return {};
  Output out{.corr = moments.correlation()};
  const auto ddof = static_cast<double>(params().ddof);
  if (ddof == 0) {
    out.cov = moments.cov_xy * moments.bias_factor;
  } else if (rule_.decays()) {
    if (moments.bias_factor > 0) out.cov = moments.cov_xy;
  } else if (moments.weight > ddof) {
    out.cov = moments.cov_xy * ((moments.weight - 1) / (moments.weight - ddof));
  }
  return out;
}

void Covariance::check(const State& state) const {
  state.moments.check();
  require(state.values.size() <= capacity_, "there are more values than the window holds");
  require(state.values.all_of([](detail::Pair pair) { return pair.is_usable(); }),
          "values must be within 1e150 of 0");
  require(state.times.size() == (params().window.is_duration() ? state.values.size() : 0),
          "there must be a time for each value in a window of a duration, and else none");
  require(state.times.is_sorted(), "times must not go back");
}

}  // namespace stillwell
