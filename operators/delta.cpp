#include "stillwell/operators/delta.hpp"

namespace stillwell {

const Declaration<Delta::Params>& Delta::declaration() {
  static const auto declared =
      Declaration<Params>("delta", "The change since an earlier value.")
          .param("periods", &Params::periods, kWindowRows,
                 "How far back to look. A duration T means the newest row at or before t - T.")
          .evolves(Evolves::Upward)
          .choice("mode", &Params::mode, {"difference", "percent", "rate", "counter"},
                  "percent is a fraction (0.1 for 10%), and rate is per second. counter is a rate "
                  "that takes each fall as a reset to zero.")
          .param("max_rows", &Params::max_rows, kWindowRows,
                 "The most rows that a duration may reach back. Past it, the result is missing.")
          .evolves(Evolves::Upward)
          .output("value", "The change, or missing until there is a value to compare with.")
          .details(
              "difference and percent are pandas' diff and pct_change. A rate is missing where no "
              "time has passed. State: 8 bytes for each row spanned, or 16 with times. A counter "
              "takes 24, and 8 more in memory.")
          .example({})
          .example({{"periods", 3}, {"mode", "percent"}})
          .example({{"periods", "5s"}, {"mode", "rate"}, {"max_rows", 16}})
          .example({{"periods", 4}, {"mode", "counter"}});
  return declared;
}

Delta::Delta(Params params)
    : OperatorBase(params), lookback_(params.periods, params.max_rows, params.mode >= Mode::Rate) {
  if (params.periods.empty()) refuse("periods is required");
}

void Delta::check(const State& state) const {
  lookback_.check(state.values, state.times);
  const std::size_t gains = is_counter() && !state.values.empty() ? state.values.size() - 1 : 0;
  require(state.gains.values.size() == gains && state.gains.times.empty(),
          "gains must have no times, and for a counter alone a number between each two values");
}

}  // namespace stillwell
