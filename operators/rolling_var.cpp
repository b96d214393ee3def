#include "stillwell/operators/rolling_var.hpp"

namespace stillwell {

const Declaration<RollingVar::Params>& RollingVar::declaration() {
  static const auto declared =
      declare("rolling_var", "The variance of a window.")
          .param("ddof", &Params::ddof, at_least(0),
                 "The divisor is the number of values less this.")
          .evolves()
          .output("value", "The variance.")
          .details(
              "Every row in the window has the same weight, rows at equal times included. A value "
              "that has left the window has no effect, not even on rounding. The result is never "
              "negative, and equal values give exactly 0. State: 8 bytes a row, or 16 for a "
              "duration, and 24 more in memory.")
          .example({{"window", 20}})
          .example({{"window", "5s"}, {"ddof", 0}})
          .example({{"window", 6}, {"center", true}, {"min_periods", 1}});
  return declared;
}

}  // namespace stillwell
