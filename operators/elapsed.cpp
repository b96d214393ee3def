#include "stillwell/operators/elapsed.hpp"

namespace stillwell {

const Declaration<Elapsed::Params>& Elapsed::declaration() {
  static const auto declared =
      Declaration<Params>("elapsed",
                          "The seconds since the previous row, or since a flag became true.")
          .output("value",
                  "With no input, the seconds since the previous row, or missing on the first. "
                  "With a flag, the seconds for which it has been true, or 0 while it is false.")
          .details(
              "Any number but 0 is true. A row with a missing flag has no result, and does not end "
              "a run. State: 16 bytes.")
          .example({});
  return declared;
}

}  // namespace stillwell
