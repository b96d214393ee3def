#include "stillwell/operators/first.hpp"

namespace stillwell {

const Declaration<First::Params>& First::declaration() {
  static const auto declared =
      Declaration<Params>("first", "The first value that was not missing.")
          .output("value", "The first value.")
          .details(
              "As a window's aggregate, it gives the opening value. As a stage or an aggregate it "
              "takes text too. States can be merged. State: 8 bytes, and any text.")
          .example({});
  return declared;
}

}  // namespace stillwell
