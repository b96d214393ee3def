#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <utility>

#include "stillwell/core/operator.hpp"

namespace stillwell::detail {

/// Detects a series that mostly rests at one value, such as a count that is nearly always 0, and
/// tracks its departures from that value, whose usual size the standard deviation does not show.
struct Resting {
  /// A summary of departures: the largest, the largest that was far smaller than another, and the
  /// longest duration in rows.
  struct Departures {
    double largest = 0;
    double lesser = 0;
    std::int64_t longest = 0;
    STILLWELL_FIELDS(largest, lesser, longest)

    [[nodiscard]] Departures with(const Departures& other) const {
      const auto [low, high] = std::minmax(largest, other.largest);
      return {high, std::max({lesser, other.lesser, kMargin * low < high ? low : 0}),
              std::max(longest, other.longest)};
    }
  };

  /// Boyer and Moore's majority vote, with a bounded lead so that the majority can change.
  double value = 0;
  std::int64_t lead = 0;
  /// The departure in progress, and those that ended in the current and the previous block.
  Departures run{};
  Departures block{};
  Departures earlier{};
  std::int64_t block_rows = 0;
  STILLWELL_FIELDS(value, lead, run, block, earlier, block_rows)

  void add(double x) {
    if (lead == 0) *this = {.value = x};
    if (x == value) {
      lead = std::min(lead + 1, kMaxLead);
      if (run.longest > 0) block = block.with(std::exchange(run, {}));
    } else {
      --lead;
      run = run.with({.largest = std::abs(x - value), .longest = run.longest + 1});
    }
    if (++block_rows < kBlockRows) return;
    earlier = std::exchange(block, {});
    block_rows = 0;
  }

  [[nodiscard]] bool is_resting() const { return lead >= kClearLead; }

  /// Whether the series rests and `x` resembles recent departures in size and length. The largest
  /// departure may have been an outlier, so it explains nothing below a tenth of its size.
  [[nodiscard]] bool explains(double x) const {
    if (!is_resting()) return false;
    const Departures known = block.with(earlier);
    const double size = std::abs(x - value);
    const bool may_be_outlier = known.largest > kMargin * kMargin * size;
    return size <= kMargin * (may_be_outlier ? known.lesser : known.largest) &&
           static_cast<double>(run.longest) <= kMargin * static_cast<double>(known.longest);
  }

  /// Whether the series rests between runs of departures, and `x` is past the second row of one.
  [[nodiscard]] bool continues_run(double x) const {
    return is_resting() && run.longest >= 2 && x != value &&
           std::max(block.longest, earlier.longest) >= kRunRows;
  }

  void check() const {
    require(!is_missing(value), "the resting value must be finite");
    require(lead >= 0 && lead <= kMaxLead && run.longest <= kMaxLead - lead,
            "lead must not be negative, and at most 128 together with the rows of the run");
    require(block_rows >= 0 && block_rows < kBlockRows, "block_rows must be from 0 to 255");
    for (const Departures& each : {run, block, earlier}) {
      require(each.largest >= each.lesser && each.lesser >= 0 && each.longest >= 0,
              "departures must not be negative, nor the lesser above the largest");
    }
  }

 private:
  static constexpr std::int64_t kClearLead = 8;
  static constexpr std::int64_t kMaxLead = 128;
  static constexpr std::int64_t kBlockRows = 256;
  /// Shorter runs are common among departures that are rare and independent.
  static constexpr std::int64_t kRunRows = 4;
  /// About 3, but irrational, so that no ratio of quantised values ties with it.
  static constexpr double kMargin = std::numbers::pi;
};

}  // namespace stillwell::detail
