#include "stillwell/operators/mean.hpp"

namespace stillwell {

const Declaration<Mean::Params>& Mean::declaration() {
  static const auto declared =
      Declaration<Params>("mean", "The average of all values so far.")
          .param("weight", &Params::weight,
                 "Each value's weight, as in numpy.average. A row whose weight is missing or "
                 "negative is skipped, and has a missing output.")
          .output("value", "The average. It is missing while all weights are 0.")
          .details(
              "The sum is compensated, so its error does not grow with the number of rows. "
              "A value that would overflow it is missing. States can be merged. State: 24 bytes, "
              "or 40 with weight.")
          .example({});
  return declared;
}

}  // namespace stillwell
