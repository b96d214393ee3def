#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "stillwell/core/operator.hpp"

namespace stillwell {

/// Notices a series that mostly rests at one value, such as a count that is nearly always 0. Its
/// standard deviation says little about how large its ordinary departures are, so this keeps them.
struct Resting {
  /// Boyer and Moore's majority vote, with a bounded lead so that the majority can change.
  double value = 0;
  std::int64_t lead = 0;
  /// The largest departure from `value` in this block of rows, and in the block before.
  double reach = 0;
  double earlier_reach = 0;
  std::int64_t block_rows = 0;
  STILLWELL_FIELDS(value, lead, reach, earlier_reach, block_rows)

  void add(double x) {
    if (lead == 0) *this = {.value = x};
    lead = x == value ? std::min(lead + 1, 2 * kClearLead) : lead - 1;
    reach = std::max(reach, std::abs(x - value));
    if (++block_rows < kBlockRows) return;
    *this = {.value = value, .lead = lead, .earlier_reach = reach};
  }

  [[nodiscard]] bool is_resting() const { return lead >= kClearLead; }

  /// Whether the series rests, and `x` departs from it much as recent values did.
  [[nodiscard]] bool explains(double x) const {
    return is_resting() && std::abs(x - value) <= kMargin * std::max(reach, earlier_reach);
  }

  void check() const {
    require(!is_missing(value) && reach >= 0 && earlier_reach >= 0,
            "the resting value must be finite, and its reaches not negative");
    require(lead >= 0 && lead <= 2 * kClearLead && block_rows >= 0 && block_rows < kBlockRows,
            "lead must be from 0 to 16, and block_rows from 0 to 255");
  }

 private:
  static constexpr std::int64_t kClearLead = 8;
  static constexpr std::int64_t kBlockRows = 256;
  static constexpr double kMargin = 3;
};

}  // namespace stillwell
