#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "stillwell/core/any_operator.hpp"
#include "stillwell/core/chain.hpp"
#include "stillwell/operators/seeded_average.hpp"

namespace stillwell {

struct AtrParams {
  std::int64_t window = 14;
};

/// Wilder's average true range, of the inputs high, low and close.
class Atr : public detail::BuiltIn<Atr, AtrParams> {
 public:
  using Input = Numbers;

  struct State {
    std::int64_t count = 0;
    double close = 0;
    double average = 0;
    STILLWELL_FIELDS(count, close, average)
  };

  static const Declaration<Params>& declaration();
  explicit Atr(Params params = {})
      : OperatorBase(params), average_(detail::SeededAverage::wilder(params.window)) {}

  double update(State& state, Numbers bar) const {
    const double high = bar[0];
    const double low = bar[1];
    const double close = bar[2];
    if (!std::ranges::all_of(bar, detail::is_price)) return kMissing;
    const double jump = std::max(std::abs(high - state.close), std::abs(low - state.close));
    average_.add(state.average, std::max(high - low, jump), state.count);
    state.close = close;
    return ++state.count > params().window ? state.average : kMissing;
  }

  void update_columns(State& state, const detail::BatchInput& input,
                      detail::BatchOutput output) const;

  [[nodiscard]] Arity arity() const { return {3, 3}; }
  void check(const State& state) const {
    detail::check_indicator(state.count, state.close, state.average);
  }

 private:
  detail::SeededAverage average_;
};

}  // namespace stillwell
