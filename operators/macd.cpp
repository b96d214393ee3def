#include "stillwell/operators/macd.hpp"

namespace stillwell {

const Declaration<Macd::Params>& Macd::declaration() {
  static const auto declared =
      Declaration<Params>("macd", "Moving average convergence/divergence.")
          .param("fast", &Params::fast, detail::kWindowRows,
                 "The span of the fast average, in rows.")
          .param("slow", &Params::slow, detail::kWindowRows, "The span of the slow average.")
          .param("signal", &Params::signal, detail::kWindowRows, "The span of the signal line.")
          .output("macd", "The fast exponential average minus the slow one.")
          .output("signal", "The exponential average of macd.")
          .output("histogram", "macd minus signal.")
          .details(
              "As in TA-Lib's MACD, each average starts as a plain mean, and all outputs are "
              "missing for the first slow + signal - 2 values. A value past 1e150 in size is "
              "missing. State: 32 bytes.")
          .example({})
          .example({{"fast", 2}, {"slow", 5}, {"signal", 1}});
  return declared;
}

}  // namespace stillwell
