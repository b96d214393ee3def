#pragma once

#include <cmath>
#include <cstdint>

#include "stillwell/core/chain.hpp"

namespace stillwell {

struct MeanParams {};

/// The average of all values so far.
class Mean : public OperatorBase<Mean, MeanParams> {
 public:
  struct State {
    std::int64_t count = 0;
    double sum = 0;
    /// What rounding has taken from `sum`.
    double correction = 0;
    STILLWELL_FIELDS(count, sum, correction)
  };

  static const Declaration<Params>& declaration();
  explicit Mean(Params params = {}) : OperatorBase(params) {}

  double update(State& state, double x) const {
    // Knuth's two-sum finds the rounding error of an addition exactly, with no branch.
    const double sum = state.sum + x;
    if (is_missing(sum)) return kMissing;  // An overflow would spoil the state for good.
    const double added = sum - state.sum;
    state.correction += (state.sum - (sum - added)) + (x - added);
    state.sum = sum;
    ++state.count;
    return mean(state);
  }

  [[nodiscard]] Value derived(const State& state) const;
  void check(const State& state) const;

 private:
  /// The quotient is corrected by its exact remainder, so a constant series has a constant mean.
  static double mean(const State& state) {
    const auto count = static_cast<double>(state.count);
    const double rough = state.sum / count;
    return rough + ((std::fma(-rough, count, state.sum) + state.correction) / count);
  }
};

}  // namespace stillwell
