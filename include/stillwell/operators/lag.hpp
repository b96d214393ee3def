#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "stillwell/core/chain.hpp"
#include "stillwell/operators/lookback.hpp"

namespace stillwell {

struct LagParams {
  Extent periods = 1;
  std::int64_t max_rows = detail::kDefaultMaxRows;
};

/// An earlier value.
class Lag : public detail::BuiltIn<Lag, LagParams> {
 public:
  struct State {
    /// The values from the last row's result up to the last row's input.
    Ring<double> values;
    Ring<Time> times;
    STILLWELL_FIELDS(values, times)
  };

  static const Declaration<Params>& declaration();
  explicit Lag(Params params = {})
      : OperatorBase(params), lookback_(params.periods, params.max_rows) {
    if (params.periods.empty()) refuse("periods is required");
  }

  double update(State& state, double x, Time time) const {
    return lookback_.push(state.values, state.times, x, time, [](double /*dropped*/) {});
  }

  std::size_t update_many(State& state, std::span<const double> xs, double* results) const;

  [[nodiscard]] bool needs_time() const { return lookback_.needs_time(); }
  [[nodiscard]] Time clock(const State& state) const { return detail::newest(state.times); }
  void check(const State& state) const { lookback_.check(state.values, state.times); }

 private:
  detail::Lookback lookback_;
};

}  // namespace stillwell
