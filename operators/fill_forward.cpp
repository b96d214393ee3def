#include "stillwell/operators/fill_forward.hpp"

namespace stillwell {

const Declaration<FillForward::Params>& FillForward::declaration() {
  static const auto declared =
      Declaration<Params>("fill_forward", "The last value that was not missing.")
          .param("limit", &Params::limit, at_least(1).at_most(1e15).whole(),
                 "The most rows of a gap to fill, or the greatest age of a value that still "
                 "fills. Unless given, there is no limit.")
          .evolves(Evolves::Upward)
          .output("value", "The row's own value, or else the last one, or missing past the limit.")
          .details(
              "This is pandas' ffill. An infinity is missing, so it is filled too. As a stage it "
              "takes text too. State: 32 bytes, and any text.")
          .example({})
          .example({{"limit", 2}})
          .example({{"limit", "5s"}});
  return declared;
}

}  // namespace stillwell
