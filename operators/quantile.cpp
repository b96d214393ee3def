#include "stillwell/operators/quantile.hpp"

namespace stillwell {

const Declaration<Quantile::Params>& Quantile::declaration() {
  static const auto declared =
      Declaration<Params>("quantile", "A quantile of all values so far, from a sketch.")
          .param("q", &Params::q, at_least(0).at_most(1), "Which quantile: 0.5 is the median.")
          .evolves()
          .param("size", &Params::size, at_least(32).at_most(100'000),
                 "How many values to keep. Twice as many halve the error.")
          .output("value", "The estimate.")
          .details(
              "Up to size distinct values, the result is NumPy's quantile. After that it is one of "
              "the values, and its rank among the n so far is off by at most 1 + n * 3 * sqrt(q * "
              "(1 - q)) * log2(2 * n / size) / size, whatever their order, scale or offset, and "
              "after any merges. For the median of a million that is 1.6% of them. The state's "
              "rank_error is the bound that is proved for the data at hand: 0.15% for that median "
              "in random order, and 0.03% for q = 0.99. State: 26 bytes times size. Should the "
              "bound need more values than size, they are kept; hostile orders have caused that "
              "only with a size under 100.")
          .example({{"q", 0.99}})
          .example({{"size", 32}});
  return declared;
}

}  // namespace stillwell
