#include "stillwell/operators/rolling_min.hpp"

namespace stillwell {

const Declaration<RollingMin::Params>& RollingMin::declaration() {
  static const auto declared = declare("rolling_min", "The least value in a window.")
                                   .output("value", "The least value.")
                                   .details(
                                       "A row's cost does not depend on the window's size. State: "
                                       "8 bytes a row, or 16 for a duration, and 8 more in memory.")
                                   .example({{"window", 20}})
                                   .example({{"window", "5s"}})
                                   .example({{"window", 6}, {"center", true}, {"min_periods", 1}});
  return declared;
}

}  // namespace stillwell
