#include "stillwell/operators/max.hpp"

namespace stillwell {

const Declaration<Max::Params>& Max::declaration() {
  static const auto declared =
      Declaration<Params>("max", "The largest value so far.")
          .output("value", "The maximum.")
          .details("This is pandas' cummax. States can be merged. State: 8 bytes.")
          .example({});
  return declared;
}

}  // namespace stillwell
