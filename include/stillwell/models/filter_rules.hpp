#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>

#include "stillwell/core/time.hpp"

// How the filters treat covariances, outliers and time.

namespace stillwell::detail {

/// A difference this much smaller than its terms is their rounding error.
inline constexpr double kRoundingError = 1e-13;

/// Whether an n by n matrix, for n up to 64, is symmetric and positive semi-definite but for
/// rounding.
bool is_covariance(std::span<const double> matrix, std::size_t n);

/// Whether a filter ignores a row, by its parameters `gate` and `max_gated`. `gated` counts the
/// rows ignored since one passed. Even with no gate, a nis that overflows does not pass.
template <class Params>
bool is_gated(const Params& params, double nis, std::int64_t& gated) {
  if (nis <= params.gate.value_or(std::numeric_limits<double>::max())) {
    gated = 0;
    return false;
  }
  if (gated >= params.max_gated) return false;
  ++gated;
  return true;
}

/// Moves a filter's clock on to `time`, and returns the seconds that passed. None do at the first
/// row, or in a step back.
inline double move_clock(Time& clock, Time time) {
  const Time before = clock == kNoTime ? time : clock;
  clock = std::max(before, time);
  return static_cast<double>(elapsed(before, clock)) / 1e9;
}

}  // namespace stillwell::detail
