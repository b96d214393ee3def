#include "stillwell/operators/atr.hpp"

namespace stillwell {

const Declaration<Atr::Params>& Atr::declaration() {
  static const auto declared =
      Declaration<Params>("atr", "Wilder's average true range, of the inputs high, low and close.")
          .param("window", &Params::window, detail::kWindowRows,
                 "The period of the average, in rows.")
          .output("value", "The average, or missing for the first window rows.")
          .details(
              "The true range is the largest of high - low and their distances from the previous "
              "close. The average starts as the mean of window ranges, and then gives a new range "
              "the weight 1 / window, as TA-Lib's ATR does. A row is missing if any input is, or "
              "is past 1e150 in size. State: 24 bytes.")
          .example({}, 3)
          .example({{"window", 1}}, 3);
  return declared;
}

}  // namespace stillwell
