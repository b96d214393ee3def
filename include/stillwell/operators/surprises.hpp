#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "stillwell/core/fields.hpp"
#include "stillwell/core/operator.hpp"

namespace stillwell::detail {

/// A histogram of a series' past surprises, which turns a rate of false alarms into a cut.
///
/// With n precedents, a row is a new extreme with a probability in proportion to 1 / n. The
/// histogram therefore counts the peak of each stretch of rows with the weight n, so that the total
/// above a surprise s, divided by `rows`, estimates n P(surprise > s) for any n. The prior is that
/// the fitted tails are right: n P(surprise > s) = `kTails` exp(-s).
struct Surprises {
  /// The weights, in bins of equal ratio. Empty until the first peak.
  std::vector<double> weights;
  std::int64_t rows = 0;
  /// The greatest surprise in the current stretch.
  double peak = 0;
  STILLWELL_FIELDS(weights, rows, peak)

  void add(double surprise, double precedents, double rate) {
    peak = std::max(peak, surprise);
    if (++rows % kStretch != 0) return;
    if (peak >= edge(0)) {
      weights.resize(kBins);
      const double bin = std::min(kBinsPerOctave * std::log2(peak / edge(0)), kBins - 1.0);
      weights[static_cast<std::size_t>(bin)] += precedents;
    }
    peak = 0;
    if (rows % (2 * kStretch) == 0 && static_cast<double>(rows) * rate > kRememberedAlarms) {
      rows /= 2;
      for (double& weight : weights) weight /= 2;
    }
  }

  /// The surprise that rows pass at this rate. Beyond the last few peaks, which may be real events,
  /// it extends the histogram by an exponential tail (peaks over threshold).
  [[nodiscard]] double cut(double precedents, double rate) const {
    const double prior_rows = kPriorMemories * precedents;
    const double wanted = rate * precedents * (static_cast<double>(rows) + prior_rows);
    const double anchor = std::max(wanted, kAnchorPeaks * precedents);
    const double start = quantile(anchor, prior_rows);
    const double slope = (start - quantile(kSpan * anchor, prior_rows)) / std::log(kSpan);
    const double highest = std::log(kMostExcess * kTails / (rate * precedents));
    return std::min(start + (slope * std::log(anchor / wanted)), std::max(highest, 1.0));
  }

  void rebuild() const {
    require(weights.empty() || weights.size() == kBins, "weights must be empty or have 64 bins");
    require(std::ranges::all_of(weights, [](double w) { return w >= 0 && std::isfinite(w); }),
            "weights must be finite and not negative");
    require(rows >= 0 && rows < kMostRows && peak >= 0, "rows and peak must be in range");
  }

 private:
  static constexpr std::size_t kBins = 64;
  static constexpr double kBinsPerOctave = 4;
  /// The rows of a stretch. An event is seldom longer, because by then it is its own precedent.
  static constexpr std::int64_t kStretch = 64;
  /// The effective number of independent tails among the eight of the four views.
  static constexpr double kTails = 4;
  /// The prior is worth this many times the remembered rows.
  static constexpr double kPriorMemories = 3;
  /// The tail starts at the peak of this rank, and has the slope from there to `kSpan` times it.
  static constexpr double kAnchorPeaks = 4;
  static constexpr double kSpan = 3;
  /// Peaks more than this many times as frequent as the fitted tails predict are taken for real
  /// events, and raise the cut no further. Otherwise a series with many faults would hide them.
  static constexpr double kMostExcess = 32;
  /// The histogram is halved when its rows would hold this many false alarms.
  static constexpr double kRememberedAlarms = 200;
  static constexpr std::int64_t kMostRows = std::int64_t{1} << 62;

  static double edge(std::size_t bin) {
    return std::exp2((static_cast<double>(bin) / kBinsPerOctave) - 8);
  }

  /// The surprise with this much weight above it, or 0 if there is not so much in all.
  [[nodiscard]] double quantile(double weight, double prior_rows) const {
    double seen = 0;
    double above = 0;
    for (std::size_t bin = kBins; bin-- > 0;) {
      seen += weights.empty() ? 0 : weights[bin];
      const double low = edge(bin);
      const double total = seen + (prior_rows * kTails * std::exp(-low));
      if (total >= weight) return std::lerp(edge(bin + 1), low, (weight - above) / (total - above));
      above = total;
    }
    return 0;
  }
};

}  // namespace stillwell::detail
