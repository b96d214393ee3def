#include "stillwell/operators/delta.hpp"

namespace stillwell {

const Declaration<Delta::Params>& Delta::declaration() {
  static const auto declared =
      Declaration<Params>("delta", "The change since an earlier value.")
          .param("periods", &Params::periods, detail::kWindowRows,
                 "How far back to look. A duration T means the newest row at or before t - T.")
          .evolves(Evolves::Upward)
          .choice(
              "mode", &Params::mode, {"difference", "percent", "rate", "counter"},
              "percent is a fraction (0.1 for 10%), and rate is per second. counter is the rate "
              "of a total that only rises, apart from resets.")
          .param("max_rows", &Params::max_rows, detail::kWindowRows, detail::kMaxRowsHelp)
          .evolves(Evolves::Limit)
          .param("wrap", &Params::wrap, above(0),
                 "The value at which a counter starts again from 0, such as 4294967296.")
          .evolves()
          .output("value", "The change, or missing until there is a value to compare with.")
          .details(
              "difference and percent are pandas' diff and pct_change after dropna(): a row with "
              "no value is passed over, and the next is compared with the last that had one. A "
              "rate is missing where no time has passed. For a counter, a fall of under a tenth, "
              "or to below 0, is ignored: the row gains nothing, and nor do later ones until they "
              "pass the highest "
              "value. A larger fall is a reset to 0. With wrap, a fall of over half of wrap is a "
              "wrap instead. State: 8 bytes for each row spanned, or 16 with times. A counter "
              "takes 24, and 8 more in memory.")
          .example({})
          .example({{"periods", 3}, {"mode", "percent"}})
          .example({{"periods", "5s"}, {"mode", "rate"}})
          .example({{"periods", 4}, {"mode", "counter"}});
  return declared;
}

// The other modes need times.
std::size_t Delta::update_many(State& state, std::span<const double> xs, double* results) const {
  if (params().mode == Mode::Percent) {
    return lookback_.push_many(state.values, state.times, xs, results,
                               [](double x, double before) { return (x - before) / before; });
  }
  return lookback_.push_many(state.values, state.times, xs, results,
                             [](double x, double before) { return x - before; });
}

void Delta::check(const State& state) const {
  lookback_.check(state.values, state.times);
  const std::size_t gains = is_counter() && !state.values.empty() ? state.values.size() - 1 : 0;
  require(state.gains.values.size() == gains && state.gains.times.empty(),
          "gains must have no times, and for a counter alone a number between each two values");
}

}  // namespace stillwell
