#include "stillwell/operators/long_run_variance.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "stillwell/core/operator.hpp"

namespace stillwell::detail {
namespace {

constexpr std::size_t kAllanScales = 7;
/// Each scale averages the differences of this many rows, and at least so many differences.
constexpr std::int64_t kAllanRows = 4096;
constexpr std::int64_t kAllanDifferences = 256;
/// A squared difference counts for at most this many times the variance at shorter scales.
constexpr double kAllanClip = 12;

/// The estimate changes less as rows accumulate, so it is refreshed less often.
bool is_refresh_due(std::int64_t count) {
  if (count < 128) return count % 4 == 0;
  return count % (count < 512 ? 16 : 64) == 0;
}

}  // namespace

double LongRunVariance::differences(std::size_t scale) const {
  return static_cast<double>(
      std::min((count >> scale) - 1, std::max(kAllanRows >> scale, kAllanDifferences)));
}

void LongRunVariance::add(double score, bool may_refresh) {
  ++count;
  double block = score;
  double expected = 1;
  for (std::size_t i = 0; i < kAllanScales; ++i) {
    if (i == scales.size()) scales.emplace_back();
    Scale& scale = scales[i];
    const double before = std::exchange(scale.block, block);
    expected = std::max(expected, scale.variance);
    if (const double n = differences(i); n > 0) {
      const double square = (block - before) * (block - before) / 2;
      scale.variance += (std::min(square, kAllanClip * expected) - scale.variance) / n;
    }
    if ((count >> i) % 2 == 1) break;
    block = (block + before) * (std::numbers::sqrt2 / 2);
  }
  if (may_refresh && is_refresh_due(count)) refresh();
}

// Long blocks are few, so their variance is uncertain. A scale is therefore believed only if its
// variance exceeds that of a nearby shorter scale by more than chance: by three standard errors at
// first, and by one once the variance is known to grow. A negative correlation between neighbours
// makes the variance dip before it grows, and the search goes on from the dip.
void LongRunVariance::refresh() {
  constexpr std::size_t kNearby = 3;
  constexpr double kMargin = 1.5;
  const auto error = [&](std::size_t i) { return std::sqrt(2 / differences(i)); };
  // Wilson and Hilferty's chi-squared quantile, widened because adjacent differences overlap.
  const auto quantile = [&](std::size_t i, double z) {
    const double root = 1 + (0.4 * z * error(i));
    return root * root * root;
  };
  estimate = std::max(1.0, scales[0].variance / (1 + (3 * error(0))));
  const double least = std::min(1.0, scales[0].variance);
  std::size_t base = 0;
  bool grows = false;
  for (std::size_t i = 1; i < scales.size() && i <= base + kNearby && differences(i) >= 3; ++i) {
    const double variance = scales[i].variance;
    if (variance > std::max(scales[base].variance, least) * quantile(i, grows ? 1 : 3)) {
      grows = true;
      base = i;
    } else if (!grows && variance * (1 + error(i)) < scales[base].variance) {
      base = i;
    }
    if (grows && i <= base + 1)
      estimate = std::max(estimate, variance * (1 + (kMargin * error(i))));
  }
}

void LongRunVariance::check() const {
  const auto is_valid = [](const Scale& scale) {
    return std::abs(scale.block) <= 1e6 && scale.variance >= 0 && scale.variance <= 1e12;
  };
  require(count >= 0 && count < std::int64_t{1} << 62 && scales.size() <= kAllanScales &&
              std::ranges::all_of(scales, is_valid) && estimate >= 1 && !is_missing(estimate),
          "a long-run variance must have at most 7 finite scales, and an estimate of at least 1");
}

}  // namespace stillwell::detail
