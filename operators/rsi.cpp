#include "stillwell/operators/rsi.hpp"

namespace stillwell {

const Declaration<Rsi::Params>& Rsi::declaration() {
  static const auto declared =
      Declaration<Params>("rsi", "Wilder's relative strength index.")
          .param("window", &Params::window, at_least(2).at_most(detail::kMaxWindowRows),
                 "The period of the averages, in rows.")
          .output("value", "100 * gain / (gain + loss), or missing for the first window values.")
          .details(
              "gain and loss are the average rise and fall. Each starts as the mean of window "
              "changes, and then gives a new change the weight 1 / window, as TA-Lib's RSI does. A "
              "series that has not moved gives 50. A value past 1e140 in size is missing. State: "
              "32 bytes.")
          .example({})
          .example({{"window", 2}});
  return declared;
}

}  // namespace stillwell
