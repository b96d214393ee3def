#pragma once

#include <algorithm>
#include <cstdint>

#include "stillwell/core/interpolation.hpp"
#include "stillwell/operators/total.hpp"

namespace stillwell {

enum class IntegralMethod : std::uint8_t { Trapezoid, Step };

namespace detail {

/// The area under a signal, in its unit times seconds. `count` is the number of intervals.
struct SignalArea : Total {
  /// The total length of the intervals.
  double seconds = 0;
  double last = 0;
  Time time = kNoTime;
  STILLWELL_FIELDS(count, sum, correction, seconds, last, time)

  /// Adds the interval that ends at this row. Returns false, and omits the interval, on overflow.
  [[nodiscard]] bool extend(const Interpolation& signal, double x, Time now) {
    now = std::max(now, time);
    bool fits = true;
    if (signal.joins(time, now)) {
      const double length = static_cast<double>(elapsed(time, now)) / 1e9;
      fits = add(signal.mean(last, x) * length);
      if (fits) seconds += length;
    }
    last = x;
    time = now;
    return fits;
  }

  [[nodiscard]] double value() const { return sum + correction; }

  void check() const {
    Total::check();
    require(seconds >= 0 && !is_missing(seconds), "seconds must be finite and not negative");
    require(!is_missing(last), "last must be finite");
  }
};

/// Adds `method` and `max_gap` to a declaration.
template <class Params>
Declaration<Params> declare_interpolation(Declaration<Params> declaration) {
  return declaration
      .choice("method", &Params::method, {"trapezoid", "step"},
              "trapezoid joins two values with a line. step holds each value until the next.")
      .evolves()
      .param("max_gap", &Params::max_gap, above(0),
             "A longer interval between two values is left out.")
      .duration()
      .evolves();
}

inline Interpolation interpolation_for(IntegralMethod method, Extent max_gap) {
  using Shape = Interpolation::Shape;
  return {method == IntegralMethod::Step ? Shape::Step : Shape::Line,
          max_gap.empty() ? std::nullopt : std::optional{max_gap.duration()}};
}

}  // namespace detail
}  // namespace stillwell
