#include "stillwell/operators/min.hpp"

namespace stillwell {

const Declaration<Min::Params>& Min::declaration() {
  static const auto declared =
      Declaration<Params>("min", "The smallest value so far.")
          .output("value", "The minimum.")
          .details("This is pandas' cummin. States can be merged. State: 8 bytes.")
          .example({});
  return declared;
}

}  // namespace stillwell
