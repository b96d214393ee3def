#include "stillwell/operators/last.hpp"

namespace stillwell {

const Declaration<Last::Params>& Last::declaration() {
  static const auto declared =
      Declaration<Params>("last", "The latest value that was not missing.")
          .output("value", "The row's own value.")
          .details(
              "As a window's aggregate, it gives the closing value. A missing row has a missing "
              "output, which fill_forward would fill. As a stage or an aggregate it takes text "
              "too. States can be merged. State: 8 bytes, and any text.")
          .example({});
  return declared;
}

}  // namespace stillwell
