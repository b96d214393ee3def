#include "stillwell/operators/rolling_median.hpp"

namespace stillwell {

const Declaration<RollingMedian::Params>& RollingMedian::declaration() {
  static const auto declared =
      declare("rolling_median", "The median of a window.")
          .output("value", "The middle value, or the mean of the middle two.")
          .details(
              "Every row in the window has the same weight, rows at equal times included. A row "
              "costs O(log w). State: 8 bytes a row, or 16 for a duration, and 8 more in memory, "
              "or about 28 in a window of 64 rows or more.")
          .example({{"window", 20}})
          .example({{"window", 150}})
          .example({{"window", "5s"}})
          .example({{"window", 6}, {"center", true}, {"min_periods", 1}});
  return declared;
}

}  // namespace stillwell
