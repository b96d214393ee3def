#pragma once

#include <algorithm>
#include <cmath>

#include "stillwell/core/operator.hpp"

namespace stillwell::detail {

/// Recognises a jump in an autocorrelated series. Once such a series has shifted, each row predicts
/// the next, so the jump is most of the evidence. Heavy tails make jumps too, so a row is judged
/// against the series' own extremes.
struct Jumps {
  /// The largest innovation and the widest departure from the mean, each in its own standard
  /// deviations. Both decay slowly.
  double largest = 0;
  double widest = 0;
  /// Whether the last row was a jump, or stayed where a jump had led.
  bool is_pending = false;
  STILLWELL_FIELDS(largest, widest, is_pending)

  /// Judges a row by the sizes of its innovation and its departure, and learns from it unless it is
  /// a jump. `carry` is the series' lag-1 autocorrelation.
  bool add(double innovation, double departure, double carry) {
    // The faster a series returns to its mean, the more a shift shows in later rows as well.
    const double margin = std::min(3.0, 0.7 + (40 * (1 - carry)));
    const double gate = std::max(kLeastJump, margin * largest);
    const bool is_large = innovation > (is_pending ? gate / 2 : gate);
    const bool is_far = innovation > 3 && departure > std::max(kLeastDeparture, 1.4 * widest);
    is_pending = carry > 0 && (is_large || is_far);
    if (is_pending) return true;
    largest = std::max(kKept * largest, std::min({innovation, gate, kMost}));
    widest = std::max(kKept * widest, std::min(departure, kMost));
    return false;
  }

  void check() const {
    require(largest >= 0 && largest <= kMost && widest >= 0 && widest <= kMost,
            "largest and widest must be from 0 to 20");
  }

 private:
  static constexpr double kLeastJump = 6;
  static constexpr double kLeastDeparture = 3.5;
  static constexpr double kMost = 20;
  static constexpr double kKept = 1 - (1.0 / 20'000);
};

}  // namespace stillwell::detail
