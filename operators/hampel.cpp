#include "stillwell/operators/hampel.hpp"

namespace stillwell {

const Declaration<Hampel::Params>& Hampel::declaration() {
  static const auto declared =
      declare("hampel", "Replaces outliers by the median of their window.")
          .param("threshold", &Params::threshold, at_least(0),
                 "How far from the median an outlier is, in standard deviations, taken as 1.4826 "
                 "times the median absolute deviation (MAD).")
          .evolves()
          .param("tolerance", &Params::tolerance, at_least(0),
                 "A value this near to the median, in the data's unit, is never an outlier.")
          .evolves()
          .output("value", "The value, or the median if it is an outlier.")
          .output("outlier", "Whether the value was replaced.")
          .details(
              "The window includes the row itself, and holds the values as they came, so a lasting "
              "step gets through once it fills half of the window. "
              "A row whose window has fewer than min_periods values passes unchanged. "
              "Where more than half of the values are equal the MAD is 0, and every other value is "
              "an outlier. That removes a spike from a flat line, but also a coarse sensor's "
              "flicker: to keep that, set tolerance a little above the sensor's step. "
              "A row costs O(log^2 w). State: as for rolling_median.")
          .example({{"window", 7}})
          .example({{"window", 100}, {"threshold", 2}, {"tolerance", 0.5}})
          .example({{"window", 7}, {"center", true}})
          .example({{"window", "9s"}, {"center", true}});
  return declared;
}

}  // namespace stillwell
