#include "stillwell/operators/delta.hpp"

namespace stillwell {

const Declaration<Delta::Params>& Delta::declaration() {
  static const auto declared =
      Declaration<Params>("delta", "The change since an earlier value.")
          .param("periods", &Params::periods, kWindowRows,
                 "How far back to look. A duration T means the newest row at or before t - T.")
          .choice("mode", &Params::mode, {"difference", "percent", "rate", "counter"},
                  "percent is a fraction (0.1 for 10%), and rate is per second. counter is a rate "
                  "that takes each fall as a reset to zero.")
          .param("max_rows", &Params::max_rows, kWindowRows,
                 "The most rows that a duration may reach back. Past it, the result is missing.")
          .output("value", "The change, or missing until there is a value to compare with.")
          .details(
              "difference and percent are pandas' diff and pct_change. A rate is missing where no "
              "time has passed. State: 8 bytes for each row spanned, or 16 with times.")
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

void Delta::note_reset(State& state, double x) const {
  const Ring<double>& values = state.values;
  if (!state.has_peaks) {
    state.peaks = {};
    for (std::size_t i = 1; i < values.size(); ++i) {
      if (values[i] < values[i - 1]) state.peaks.push_back(values[i - 1], lookback_.capacity());
    }
    state.has_peaks = true;
  }
  if (!values.empty() && x < values.back()) {
    state.peaks.push_back(values.back(), lookback_.capacity());
  }
}

// The climb to the first peak, then each climb from zero. No large total is ever subtracted.
double Delta::increase(const State& state) {
  double total = -state.values.front();
  for (std::size_t i = 0; i < state.peaks.size(); ++i) total += state.peaks[i];
  return total + state.values.back();
}

}  // namespace stillwell
