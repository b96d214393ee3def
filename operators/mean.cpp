#include "stillwell/operators/mean.hpp"

namespace stillwell {

const Declaration<Mean::Params>& Mean::declaration() {
  static const auto declared =
      Declaration<Params>("mean", "The average of all values so far.")
          .output("value", "The average.")
          .details(
              "The sum is compensated, so its error does not grow with the number of rows. "
              "A value that would overflow it is missing. States can be merged. State: 24 bytes.")
          .example({});
  return declared;
}

}  // namespace stillwell
