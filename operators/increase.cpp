#include "stillwell/operators/increase.hpp"

namespace stillwell {

const Declaration<Increase::Params>& Increase::declaration() {
  static const auto declared =
      Declaration<Params>("increase", "A counter's total increase, across resets.")
          .param("wrap", &Params::wrap, above(0),
                 "The value at which the counter starts again from 0, such as 4294967296.")
          .evolves()
          .output("value", "The increase since the first value, at which it is 0.")
          .details(
              "A fall is read as in delta's counter mode. One of under a tenth, or to below 0, is "
              "ignored, and "
              "nothing is gained until the counter passes its highest value. A larger fall is a "
              "reset to 0. With wrap, a fall of over half of wrap is a wrap instead. In a window, "
              "the increase over an interval that crosses an edge is shared in proportion to time. "
              "State: 32 bytes.")
          .example({})
          .example({{"wrap", 65536}});
  return declared;
}

}  // namespace stillwell
