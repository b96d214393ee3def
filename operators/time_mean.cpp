#include "stillwell/operators/time_mean.hpp"

namespace stillwell {

const Declaration<TimeMean::Params>& TimeMean::declaration() {
  static const auto declared =
      detail::declare_interpolation(
          Declaration<Params>("time_mean",
                              "The time-weighted mean, for values at irregular times."))
          .output("value",
                  "The integral divided by the time that it covers, or the latest value until time "
                  "has passed.")
          .details(
              "Intervals are those of integral, and are split at a window's edges in the same way. "
              "An interval over max_gap has no weight. State: 48 bytes.")
          .example({})
          .example({{"method", "step"}, {"max_gap", "10s"}});
  return declared;
}

}  // namespace stillwell
