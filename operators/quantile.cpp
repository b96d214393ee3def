#include "stillwell/operators/quantile.hpp"

#include <cmath>

namespace stillwell {

const Declaration<Quantile::Params>& Quantile::declaration() {
  static const auto declared =
      Declaration<Params>("quantile", "A quantile of all values so far, from a sketch.")
          .param("q", &Params::q, at_least(0).at_most(1), "Which quantile: 0.5 is the median.")
          .param("size", &Params::size, at_least(32).at_most(100'000),
                 "How many values to keep. Twice as many halve the error.")
          .output("value", "The estimate.")
          .details("DETAILS")
          .example({{"q", 0.99}})
          .example({{"size", 32}});
  return declared;
}

Value Quantile::derived(const State& state) const {
  const double q = params().q;
  return Value::object({{"count", state.count()},
                        {"value", state.quantile(q)},
                        {"rank_error", state.error * std::sqrt(q * (1 - q))}});
}

}  // namespace stillwell
