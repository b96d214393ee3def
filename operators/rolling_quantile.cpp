#include "stillwell/operators/rolling_quantile.hpp"

namespace stillwell {

const Declaration<RollingQuantile::Params>& RollingQuantile::declaration() {
  static const auto declared =
      declare("rolling_quantile", "A quantile of a window.")
          .param("q", &Params::q, at_least(0).at_most(1),
                 "Which quantile: 0 is the least value, and 1 the greatest.")
          .evolves()
          .output("value", "The quantile.")
          .details(
              "Of n sorted values, counted from 0, it is the one at q (n - 1), with linear "
              "interpolation between two, as in pandas and NumPy. Every row in the window has the "
              "same weight, rows at equal times included. A row costs O(log w). State: 8 bytes a "
              "row, or 16 for a duration, and 8 more in memory, or about 28 in a window of 64 rows "
              "or more.")
          .example({{"window", 20}, {"q", 0.9}})
          .example({{"window", "5s"}, {"q", 0}})
          .example({{"window", 6}, {"center", true}, {"min_periods", 1}, {"q", 1}});
  return declared;
}

}  // namespace stillwell
