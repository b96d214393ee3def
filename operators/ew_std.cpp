#include "stillwell/operators/ew_std.hpp"

namespace stillwell {

const Declaration<EwStd::Params>& EwStd::declaration() {
  static const auto declared = declare("ew_std", "The exponentially weighted standard deviation.",
                                       "The standard deviation.");
  return declared;
}

}  // namespace stillwell
