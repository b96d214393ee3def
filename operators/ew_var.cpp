#include "stillwell/operators/ew_var.hpp"

namespace stillwell {

const Declaration<EwVar::Params>& EwVar::declaration() {
  static const auto declared =
      declare("ew_var", "The exponentially weighted variance.", "The variance.");
  return declared;
}

}  // namespace stillwell
