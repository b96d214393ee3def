#pragma once

#include <cstdint>

#include "stillwell/core/any_operator.hpp"
#include "stillwell/core/chain.hpp"
#include "stillwell/operators/seeded_average.hpp"

namespace stillwell {

struct MacdParams {
  std::int64_t fast = 12;
  std::int64_t slow = 26;
  std::int64_t signal = 9;
};

/// Moving average convergence/divergence.
class Macd : public detail::BuiltIn<Macd, MacdParams> {
 public:
  struct Output {
    double macd = kMissing;
    double signal = kMissing;
    double histogram = kMissing;
    STILLWELL_FIELDS(macd, signal, histogram)
  };

  struct State {
    std::int64_t count = 0;
    double fast = 0;
    double slow = 0;
    double signal = 0;
    STILLWELL_FIELDS(count, fast, slow, signal)
  };

  static const Declaration<Params>& declaration();
  explicit Macd(Params params = {})
      : OperatorBase(params),
        fast_(detail::SeededAverage::exponential(params.fast)),
        slow_(detail::SeededAverage::exponential(params.slow)),
        signal_(detail::SeededAverage::exponential(params.signal)) {
    if (params.fast >= params.slow) refuse("fast must be less than slow");
  }

  Output update(State& state, double x) const {
    if (!detail::is_price(x)) return {};
    // The fast average starts later, so that both seeds end on the same row.
    const std::int64_t since_seeds = ++state.count - params().slow;
    slow_.add(state.slow, x, state.count);
    fast_.add(state.fast, x, since_seeds + params().fast);
    const double macd = state.fast - state.slow;
    signal_.add(state.signal, macd, since_seeds + 1);
    if (since_seeds + 1 < params().signal) return {};
    return {macd, state.signal, macd - state.signal};
  }

  void update_columns(State& state, const detail::BatchInput& input,
                      detail::BatchOutput output) const;

  void check(const State& state) const {
    detail::check_indicator(state.count, state.fast, state.slow, state.signal);
  }

 private:
  detail::SeededAverage fast_;
  detail::SeededAverage slow_;
  detail::SeededAverage signal_;
};

}  // namespace stillwell
