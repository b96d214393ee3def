#include "stillwell/operators/changed.hpp"

namespace stillwell {

const Declaration<Changed::Params>& Changed::declaration() {
  static const auto declared =
      Declaration<Params>("changed", "Whether a number or text differs from the last one reported.")
          .param("deadband", &Params::deadband, at_least(0),
                 "A number must move by more than this from the last reported one.")
          .evolves()
          .param("as_text", &Params::as_text,
                 "Compare text letter by letter, even where it spells a number or a missing value.")
          .output("value", "True on a change, and false on a key's first row.")
          .details(
              "A key's first value counts as reported. Text that spells a number is compared as "
              "that number, so 1.0 equals 1, unless it has a leading zero (007) or is a whole "
              "number too long for a double. State: one number or text.")
          .example({})
          .example({{"deadband", 0.5}});
  return declared;
}

}  // namespace stillwell
