#include "stillwell/operators/ew_sum.hpp"

namespace stillwell {

const Declaration<EwSum::Params>& EwSum::declaration() {
  static const auto declared =
      detail::DecayRule::declare(Declaration<Params>("ew_sum", "The exponentially weighted sum."))
          .output("value", "The sum, in which the newest value has a weight of 1.")
          .details(
              "Give one of alpha, span, com and halflife. The results are those of pandas' ewm "
              "with ignore_na=True, except that a row with no value has no result. "
              "With a duration, rows at equal times get equal weights. A value that would "
              "overflow the sum is missing. State: 16 bytes.")
          .example({{"alpha", 0.1}})
          .example({{"halflife", "5s"}});
  return declared;
}

}  // namespace stillwell
