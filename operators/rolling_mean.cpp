#include "stillwell/operators/rolling_mean.hpp"

namespace stillwell {

const Declaration<RollingMean::Params>& RollingMean::declaration() {
  static const auto declared =
      declare("rolling_mean", "The mean of a window.")
          .output("value", "The mean.")
          .details(
              "Every row in the window has the same weight, rows at equal times included. A value "
              "that has left the window has no effect, not even on rounding. State: 8 bytes a row, "
              "or 16 for a duration, and 8 more in memory.")
          .example({{"window", 20}})
          .example({{"window", "5s"}, {"min_periods", 2}})
          .example({{"window", 6}, {"center", true}})
          .example({{"window", "5s"}, {"center", true}});
  return declared;
}

}  // namespace stillwell
