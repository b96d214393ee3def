#include "stillwell/operators/rolling_max.hpp"

namespace stillwell {

const Declaration<RollingMax::Params>& RollingMax::declaration() {
  static const auto declared = declare("rolling_max", "The greatest value in a window.")
                                   .output("value", "The greatest value.")
                                   .details(
                                       "A row's cost does not depend on the window's size. State: "
                                       "8 bytes a row, or 16 for a duration, and 8 more in memory.")
                                   .example({{"window", 20}})
                                   .example({{"window", "5s"}})
                                   .example({{"window", 6}, {"center", true}, {"min_periods", 1}});
  return declared;
}

}  // namespace stillwell
