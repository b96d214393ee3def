#include "stillwell/operators/bollinger.hpp"

namespace stillwell {

const Declaration<Bollinger::Params>& Bollinger::declaration() {
  static const auto declared =
      declare_options(
          Declaration<Params>("bollinger", "Bollinger bands around a window's mean.")
              .param("window", &Params::window, detail::kWindowRows,
                     "A duration T covers (t - T, t], up to the current row.")
              .evolves(Evolves::Upward)
              .param("deviations", &Params::deviations, at_least(0),
                     "The distance from the middle to each band, in standard deviations.")
              .evolves())
          .output("upper", "The upper band.")
          .output("middle", "The mean.")
          .output("lower", "The lower band.")
          .details(
              "The variance divides by the number of values, as in TA-Lib's BBANDS. State: 8 bytes "
              "a row, or 16 for a duration, and 24 more in memory.")
          .example({})
          .example({{"window", "5s"}, {"deviations", 1.5}});
  return declared;
}

}  // namespace stillwell
