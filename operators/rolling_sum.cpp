#include "stillwell/operators/rolling_sum.hpp"

namespace stillwell {

const Declaration<RollingSum::Params>& RollingSum::declaration() {
  static const auto declared =
      declare("rolling_sum", "The sum of a window.")
          .output("value", "The sum.")
          .details(
              "Every row in the window has the same weight, rows at equal times included. A value "
              "that has left the window has no effect, not even on rounding. State: 8 bytes a row, "
              "or 16 for a duration, and 8 more in memory.")
          .example({{"window", 20}})
          .example({{"window", "5s"}})
          .example({{"window", 6}, {"center", true}, {"min_periods", 1}});
  return declared;
}

}  // namespace stillwell
