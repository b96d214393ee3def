#include "stillwell/operators/lag.hpp"

namespace stillwell {

const Declaration<Lag::Params>& Lag::declaration() {
  static const auto declared =
      Declaration<Params>("lag", "An earlier value.")
          .param("periods", &Params::periods, detail::kWindowRows,
                 "How far back to look. A duration T means the newest row at or before t - T.")
          .evolves(Evolves::Upward)
          .param("max_rows", &Params::max_rows, detail::kWindowRows, detail::kMaxRowsHelp)
          .evolves(Evolves::Limit)
          .output("value", "The earlier value, or missing until there is one.")
          .details(
              "This is pandas' shift on the rows that have values, or asof for a duration. Of rows "
              "at equal times, the last counts. State: 8 bytes for each row spanned, or 16 with a "
              "duration.")
          .example({})
          .example({{"periods", 20}})
          .example({{"periods", "5s"}});
  return declared;
}

std::size_t Lag::update_many(State& state, std::span<const double> xs, double* results) const {
  return lookback_.push_many(state.values, state.times, xs, results,
                             [](double /*x*/, double before) { return before; });
}

}  // namespace stillwell
