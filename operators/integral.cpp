#include "stillwell/operators/integral.hpp"

namespace stillwell {

const Declaration<Integral::Params>& Integral::declaration() {
  static const auto declared =
      detail::declare_interpolation(
          Declaration<Params>("integral",
                              "The integral of a signal over time, such as energy from power.")
              .param("per", &Params::per, above(0), "The unit of time. With 1h, kW gives kWh.")
              .duration()
              .evolves())
          .output("value", "The integral since the first value, at which it is 0.")
          .details(
              "An interval runs from one value to the next, passing over missing rows. The default "
              "method is NumPy's trapezoid. In a window, an interval that crosses an edge is split "
              "there, so tumbling windows sum to the whole. State: 48 bytes.")
          .example({})
          .example({{"per", "1h"}, {"method", "step"}, {"max_gap", "10s"}});
  return declared;
}

}  // namespace stillwell
