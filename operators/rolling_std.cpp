#include "stillwell/operators/rolling_std.hpp"

namespace stillwell {

const Declaration<RollingStd::Params>& RollingStd::declaration() {
  static const auto declared =
      declare("rolling_std", "The standard deviation of a window.")
          .param("ddof", &Params::ddof, at_least(0),
                 "The divisor is the number of values less this.")
          .evolves()
          .output("value", "The standard deviation.")
          .details(
              "Every row in the window has the same weight, rows at equal times included. A value "
              "that has left the window has no effect, not even on rounding, and equal values give "
              "exactly 0. State: 8 bytes a row, or 16 for a duration, and 24 more in memory.")
          .example({{"window", 20}})
          .example({{"window", "5s"}, {"ddof", 0}})
          .example({{"window", 7}, {"center", true}, {"min_periods", 2}});
  return declared;
}

}  // namespace stillwell
