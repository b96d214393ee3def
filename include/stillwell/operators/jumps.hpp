#pragma once

#include <algorithm>
#include <cmath>

#include "stillwell/core/operator.hpp"

namespace stillwell::detail {

/// Recognises a jump in an autocorrelated series. Once such a series has shifted, each row predicts
/// the next, so the jump is most of the evidence. Heavy tails make jumps too, so a row is judged
/// against the series' own extremes.
struct Jumps {
  /// An innovation and a departure from the mean, each in its own standard deviations.
  struct Sizes {
    double innovation = 0;
    double departure = 0;
    STILLWELL_FIELDS(innovation, departure)
  };

  /// The slowly decaying maxima as of the last calm row, and as of now. An alarm discards the
  /// latter, so that real shifts do not pass for heavy tails.
  Sizes settled{};
  Sizes latest{};
  /// Whether the last row was a jump, or stayed where a jump had led.
  bool is_pending = false;
  STILLWELL_FIELDS(settled, latest, is_pending)

  /// Returns whether a row is a jump. `carry` is the series' lag-1 autocorrelation, and `is_calm`
  /// says that the rows before this one show no sign of a shift.
  bool add(Sizes row, double carry, bool is_calm) {
    if (is_calm) settled = latest;
    // The faster a series returns to its mean, the more a shift shows in later rows as well.
    const double margin = std::min(3.0, 0.4 + (45 * (1 - carry)));
    const double large = std::max(6.0, margin * settled.innovation);
    // The second bound is low unless some innovation has been beyond Gaussian tails.
    const double far =
        std::max(3.5, std::min(1.4 * settled.departure, (2 * settled.innovation) - 6.5));
    is_pending = carry > 0 && (row.innovation > (is_pending ? 0.4 * large : large) ||
                               (row.innovation > 3 && row.departure > far));
    latest.innovation = std::max(kKept * latest.innovation,
                                 row.innovation <= large ? std::min(row.innovation, kMost) : 0);
    latest.departure = std::max(kKept * latest.departure, std::min({row.departure, far, kMost}));
    return is_pending;
  }

  void restart() {
    latest = settled;
    is_pending = false;
  }

  void check() const {
    for (const Sizes& most : {settled, latest}) {
      require(most.innovation >= 0 && most.innovation <= kMost && most.departure >= 0 &&
                  most.departure <= kMost,
              "the sizes of jumps must be from 0 to 20");
    }
  }

 private:
  static constexpr double kMost = 20;
  static constexpr double kKept = 1 - (1.0 / 20'000);
};

}  // namespace stillwell::detail
