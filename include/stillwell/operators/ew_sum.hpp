#pragma once

#include <optional>

#include "stillwell/core/chain.hpp"
#include "stillwell/operators/decay.hpp"

namespace stillwell {

struct EwSumParams {
  std::optional<double> alpha{};
  std::optional<double> span{};
  std::optional<double> com{};
  Extent halflife{};
};

/// The exponentially weighted sum.
class EwSum : public detail::BuiltIn<EwSum, EwSumParams> {
 public:
  struct State {
    double value = 0;
    Time time = kNoTime;
    STILLWELL_FIELDS(value, time)
  };

  static const Declaration<Params>& declaration();
  explicit EwSum(Params params)
      : OperatorBase(params),
        rule_(params, declaration().info(), detail::DecayRule::Need::Required) {}

  double update(State& state, double x, Time time) const {
    Time now = state.time;
    const double sum = (rule_.advance(now, time).keep * state.value) + x;
    if (is_missing(sum)) return kMissing;  // An overflow would corrupt the state permanently.
    state = {sum, now};
    return sum;
  }

  [[nodiscard]] bool needs_time() const { return rule_.needs_time(); }
  [[nodiscard]] Time clock(const State& state) const { return state.time; }
  void check(const State& state) const {
    require(!is_missing(state.value), "value must be finite");
  }

 private:
  detail::DecayRule rule_;
};

}  // namespace stillwell
