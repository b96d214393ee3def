#include "stillwell/operators/ema.hpp"

#include <cmath>

namespace stillwell {

using detail::DecayRule;

const Declaration<Ema::Params>& Ema::declaration() {
  static const auto declared =
      DecayRule::declare(Declaration<Params>("ema", "The exponentially weighted moving average."))
          .param("adjust", &Params::adjust,
                 "Divide by the total weight. If false, the average moves towards each value by "
                 "the weight that the past has lost.")
          .output("value", "The average.")
          .details(
              "Give one of alpha, span, com and halflife. The results are those of pandas' ewm. "
              "With a duration, rows at equal times get equal weights if adjust is true, and only "
              "the first of them counts if it is false. State: 24 bytes.")
          .example({{"alpha", 0.1}})
          .example({{"span", 20}, {"adjust", false}})
          .example({{"halflife", "5s"}})
          .example({{"halflife", "5s"}, {"adjust", false}});
  return declared;
}

Ema::Ema(Params params)
    : OperatorBase(params), rule_(params, declaration().info(), DecayRule::Need::Required) {}

void Ema::check(const State& state) const {
  require(!std::isnan(state.value), "value must be a number");
  require(state.weight >= 0 && !is_missing(state.weight), "weight must be finite and not negative");
}

}  // namespace stillwell
