#include "stillwell/operators/count.hpp"

namespace stillwell {

const Declaration<Count::Params>& Count::declaration() {
  static const auto declared =
      Declaration<Params>("count", "The number of rows, or of values, so far.")
          .output("value", "The count, which is never missing.")
          .details(
              "With no input it counts rows. With one, it counts the values that are not missing, "
              "and gives 0 until there is one. As a stage or an aggregate it takes text too. "
              "States can be merged. State: 8 bytes.")
          .example({});
  return declared;
}

}  // namespace stillwell
