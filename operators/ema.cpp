#include "stillwell/operators/ema.hpp"

#include <numbers>

namespace stillwell {

const Declaration<Ema::Params>& Ema::declaration() {
  static const auto declared =
      Declaration<Params>("ema", "The exponentially weighted moving average.")
          .param("alpha", &Params::alpha, above(0).at_most(1), "The weight of the newest value.")
          .param("span", &Params::span, at_least(1), "Sets alpha to 2 / (span + 1).")
          .param("com", &Params::com, at_least(0), "Sets alpha to 1 / (com + 1).")
          .param("halflife", &Params::halflife, above(0), "How long a weight takes to halve.")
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

Ema::Ema(Params params) : OperatorBase(params) {
  const auto& [alpha, span, com, halflife, adjust] = params;
  if ((alpha ? 1 : 0) + (span ? 1 : 0) + (com ? 1 : 0) + (halflife.empty() ? 0 : 1) != 1) {
    refuse("give exactly one of alpha, span, com and halflife");
  }
  if (alpha) {
    per_row_ = {1 - *alpha, *alpha};
  } else if (span) {
    per_row_ = {(*span - 1) / (*span + 1), 2 / (*span + 1)};
  } else if (com) {
    per_row_ = {*com / (*com + 1), 1 / (*com + 1)};
  } else if (!needs_time()) {
    per_row_ = decay_over(1 / halflife.rows());
  }
}

Ema::Decay Ema::decay_over(double halflives) {
  if (halflives < 1) {
    const double gain = -std::expm1(-halflives * std::numbers::ln2);
    return {1 - gain, gain};
  }
  const double keep = std::exp2(-halflives);
  return {keep, 1 - keep};
}

void Ema::check(const State& state) const {
  require(state.weight >= 0 && !is_missing(state.weight), "weight must be finite and not negative");
}

}  // namespace stillwell
