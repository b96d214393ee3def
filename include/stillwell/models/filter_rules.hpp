#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>

#include "stillwell/core/declaration.hpp"
#include "stillwell/core/time.hpp"

// How the filters treat covariances, outliers and time.

namespace stillwell::detail {

inline constexpr Range kLagRange = at_least(0).at_most(1000);

/// A difference this much smaller than its terms is their rounding error.
inline constexpr double kRoundingError = 1e-13;

/// Whether an n by n matrix (n <= 64) is symmetric and positive semi-definite, up to rounding.
bool is_covariance(std::span<const double> matrix, std::size_t n);

/// Whether a filter rejects a row, given its parameters `gate` and `max_gated`. `gated` counts the
/// consecutive rejected rows. A nis that overflows fails the test even with no gate.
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

/// Advances `clock` to `time` and returns the elapsed seconds: 0 for a first or out-of-order row.
inline double advance_clock(Time& clock, Time time) {
  const Time before = clock == kNoTime ? time : clock;
  clock = std::max(before, time);
  return static_cast<double>(elapsed(before, clock)) / 1e9;
}

}  // namespace stillwell::detail
