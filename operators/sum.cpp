#include "stillwell/operators/sum.hpp"

namespace stillwell {

const Declaration<Sum::Params>& Sum::declaration() {
  static const auto declared =
      Declaration<Params>("sum", "The sum of all values so far.")
          .output("value", "The sum.")
          .details(
              "This is pandas' cumsum, but compensated, so its error does not grow with the number "
              "of rows. A value that would overflow it is missing, and so is the sum of a window "
              "that has no values. States can be merged. State: 24 bytes.")
          .example({});
  return declared;
}

}  // namespace stillwell
