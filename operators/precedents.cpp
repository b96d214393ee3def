#include "stillwell/operators/precedents.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <span>

#include "stillwell/core/operator.hpp"

namespace stillwell::detail {
namespace {

/// The number of newest blocks that do not yet count as precedents.
constexpr std::size_t kRecent = 3;
/// Each view's weight in `Novelty::share`.
constexpr std::array kViewWeights{1.0, 1.0, 0.5, 0.5};
/// A value inside a block's extent matches a precedent within this share of the trimmed range.
constexpr double kMatch = 1.0 / 256;
/// This many blocks at each extreme may be outliers. They are left out of the tails, and out of the
/// range if they widen it by over this factor.
constexpr std::size_t kOutlierBlocks = 2;
constexpr double kOutlierFactor = 16;

/// The most spacings between the blocks' extremes that a tail is fitted to.
constexpr std::size_t kTailBlocks = 20;
/// The prior mean of a normalised spacing, and the number of spacings that the prior is worth.
constexpr double kPriorSpacing = 0.28;
constexpr double kPriorSpacings = 4;
/// The weight of a block's usual largest step, against a median's height, in the tail's power.
constexpr double kStepWeight = 1.5;
/// The number of blocks of precedents at which a median's tail gets half of its power.
constexpr double kPowerBlocks = 32;
/// A mean spacing below the first plus the second over the number of blocks shows a light tail, as
/// Gaussian noise has. The tail is exponential where the spacing is less by the third.
constexpr double kLightSpacing = 0.22;
constexpr double kLightSpacingBlocks = 3;
constexpr double kLightSpacingWidth = 0.1;
/// Ties hide spacings, so each counts as at least this share of the data's resolution.
constexpr double kTieSpacing = 0.5;

/// No tail is taken to explain a distance of this many times the height that it passes.
constexpr double kBeyondTails = 100;
constexpr double kMostSurprise = 100;

/// Differences up to this share of the values' magnitude are rounding error.
constexpr double kRoundingError = 0x1p-44;
/// Values are clamped to this magnitude so that no sum or difference overflows.
constexpr double kLargestValue = 1e300;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// A distance over a scale, capped so that it is finite. Only one of them may be 0, or -0.
double bounded_ratio(double distance, double scale) {
  return std::min(distance / std::abs(scale), 1 / kRoundingError);
}

}  // namespace

Novelty Precedents::add(double x, std::size_t capacity) {
  values.push_back(std::clamp(x, -kLargestValue, kLargestValue));
  const Novelty novelty = known_rows() > 0 ? newest_novelty() : Novelty{};
  if (ends_block()) {
    values.reserve(capacity);
    blocks_.reserve(capacity / kBlock);
    for (auto& sides : extremes_) {
      for (std::vector<double>& sorted : sides) sorted.reserve(capacity / kBlock);
    }
    close_block();
    if (values.size() + kBlock > capacity) drop_oldest_block();
  }
  return novelty;
}

Novelty Precedents::newest_novelty() const {
  const std::array views = views_at(values.size() - 1);
  const double rounding =
      kRoundingError * std::max(std::abs(views[Values]), std::abs(views[Levels]));
  Novelty novelty;
  for (std::size_t view = 0; view < kViews; ++view) {
    const double apart = distance(view, views[view]);
    if (apart <= rounding) continue;
    novelty.distance = std::max(novelty.distance, apart);
    novelty.share += kViewWeights[view] * bounded_ratio(apart, range_of(view));
    novelty.surprise = std::max(novelty.surprise, surprise(view, views[view], apart));
  }
  return novelty;
}

double Precedents::distance(std::size_t view, double x) const {
  const double match = kMatch * trimmed_range(view);
  double nearest = kInfinity;
  // Search newest first: recent blocks tend to be nearest, and a close match prunes the others.
  for (std::size_t block = blocks() - kRecent - 1; block >= kContext; --block) {
    const auto [negated_low, high] = blocks_[block].extremes[view];
    const double outside = std::max(-x - negated_low, x - high);
    if (outside > 0) {
      nearest = std::min(nearest, outside);
      continue;
    }
    if (view != Values) return 0;
    for (const double value : std::span{values}.subspan(block * kBlock, kBlock)) {
      const double gap = std::abs(x - value);
      if (gap <= match) return 0;
      nearest = std::min(nearest, gap);
    }
  }
  return nearest;
}

// Hill's estimator, on a Box-Cox transform of the heights of the blocks' extremes: i times the
// spacing between the i-th largest and the next is exponential, with the same mean as the amount by
// which a new extreme passes the last. With a gamma prior on its rate, that amount is Lomax.
double Precedents::surprise(std::size_t view, double x, double apart) const {
  const std::size_t side = x > centre(view) ? 1 : 0;
  const double sign = side == 1 ? 1 : -1;
  const std::vector<double>& top = extremes_[view][side];
  const std::size_t spacings = std::min(kTailBlocks, (top.size() - 1) / 2);
  const std::size_t outliers = std::min(kOutlierBlocks, spacings / 2);
  const double quantum = resolution();
  const auto height = [&](std::size_t of, std::size_t rank) {
    return std::max(0.0, extremes_[of][side][rank] - (sign * centre(of)));
  };

  // The height at which the tail starts. Levels take that of the shifts, which earlier changes of
  // level do not widen.
  const double start = height(view == Levels ? std::size_t{Shifts} : view, spacings) + quantum;
  const double passed = std::max(top[outliers], (sign * x) - apart);
  if (start == 0 || apart > kBeyondTails * (passed - top[spacings] + start)) return kMostSurprise;
  const auto transformed = [&](double extreme, double power) {
    const double logarithm = std::log1p(bounded_ratio(extreme - top[spacings], start));
    return power > 0 ? std::expm1(power * logarithm) / power : logarithm;
  };
  const double count = kPriorSpacings + static_cast<double>(spacings - outliers);
  const auto sum_of_spacings = [&](double power) {
    double sum = kPriorSpacings * kPriorSpacing;
    for (std::size_t rank = outliers; rank < spacings; ++rank) {
      sum += static_cast<double>(rank + 1) *
             (transformed(top[rank], power) - transformed(top[rank + 1], power));
    }
    return sum;
  };

  // The power 0 is a Pareto tail, and 1 an exponential one. A tail is lighter the closer together
  // its extremes are, and a median's the more of the variation is from row to row.
  const auto known = static_cast<double>(top.size());
  const double light = kLightSpacing + (kLightSpacingBlocks / known);
  const double step = kStepWeight * height(Steps, top.size() / 2);
  const double independence = view == Levels || view == Shifts ? step / (step + start) : 0;
  const double power =
      std::min(1.0, std::max((light - (sum_of_spacings(0) / count)) / kLightSpacingWidth,
                             2 * independence * independence * known / (known + kPowerBlocks)));

  const double tie =
      transformed(top[outliers] + quantum, power) - transformed(top[outliers], power);
  const double sum = std::max(sum_of_spacings(power), count * kTieSpacing * tie);
  const double excess = transformed(passed + apart, power) - transformed(passed, power);
  return count * std::log1p(std::max(excess, 0.0) / sum);
}

double Precedents::centre(std::size_t view) const {
  const auto& [lows, highs] = extremes_[view];
  return (highs[highs.size() / 2] - lows[lows.size() / 2]) / 2;
}

double Precedents::resolution() const {
  const std::span summarised = std::span{blocks_}.subspan(kContext);
  const double smallest = std::ranges::min(summarised, {}, &Block::smallest_step).smallest_step;
  return smallest == kInfinity ? 0 : smallest;
}

double Precedents::trimmed_range(std::size_t view) const {
  const auto& [lows, highs] = extremes_[view];
  const std::size_t outliers = std::min(kOutlierBlocks, (highs.size() - 1) / 2);
  return highs[outliers] + lows[outliers];
}

double Precedents::range_of(std::size_t view) const {
  double full = 0;
  for (std::size_t side = 0; side < 2; ++side) {
    double extreme = known_rows() > 0 ? extremes_[view][side].front() : -kInfinity;
    for (const Block& block : std::span{blocks_}.last(kRecent)) {
      extreme = std::max(extreme, block.extremes[view][side]);
    }
    full += extreme;
  }
  if (known_rows() == 0) return full;
  return full > kOutlierFactor * trimmed_range(view) ? trimmed_range(view) : full;
}

double Precedents::noise() const {
  // The median range of a block of Gaussian noise, in standard deviations.
  constexpr double kBlockRange = 3.48;
  std::vector<double> ranges(blocks() - kContext);
  std::ranges::transform(std::span{blocks_}.subspan(kContext), ranges.begin(), [](const Block& b) {
    return b.extremes[Values][0] + b.extremes[Values][1];
  });
  const auto middle = ranges.begin() + (std::ssize(ranges) / 2);
  std::ranges::nth_element(ranges, middle);
  return *middle / kBlockRange;
}

double Precedents::level_at(std::size_t row) const {
  std::array<double, kLevelRows> window{};
  std::ranges::copy(std::span{values}.first(row + 1).last(kLevelRows), window.begin());
  // An odd-even transposition sort, which needs no branch.
  for (std::size_t pass = 0; pass < kLevelRows; ++pass) {
    for (std::size_t i = pass % 2; i + 1 < kLevelRows; i += 2) {
      const double low = std::min(window[i], window[i + 1]);
      window[i + 1] = std::max(window[i], window[i + 1]);
      window[i] = low;
    }
  }
  return (window[(kLevelRows / 2) - 1] + window[kLevelRows / 2]) / 2;
}

std::array<double, Precedents::kViews> Precedents::views_at(std::size_t row) const {
  const double level = level_at(row);
  const double now = level + level_at(row - kLevelRows);
  const double before = level_at(row - (2 * kLevelRows)) + level_at(row - (3 * kLevelRows));
  return {values[row], values[row] - values[row - 1], level, (now - before) / 2};
}

Precedents::Block Precedents::summary(std::size_t block) const {
  Block result{.extremes = {}, .smallest_step = kInfinity};
  result.extremes.fill({-kInfinity, -kInfinity});
  if (block < kContext) return result;
  for (std::size_t row = block * kBlock; row < (block + 1) * kBlock; ++row) {
    const std::array views = views_at(row);
    for (std::size_t view = 0; view < kViews; ++view) {
      auto& [negated_low, high] = result.extremes[view];
      negated_low = std::max(negated_low, -views[view]);
      high = std::max(high, views[view]);
    }
    if (const double step = std::abs(views[Steps]); step > kRoundingError * std::abs(values[row])) {
      result.smallest_step = std::min(result.smallest_step, step);
    }
  }
  return result;
}

void Precedents::close_block() {
  blocks_.push_back(summary(blocks()));
  if (blocks() <= kContext + kRecent) return;
  const Block& admitted = blocks_[blocks() - kRecent - 1];
  for (std::size_t view = 0; view < kViews; ++view) {
    for (std::size_t side = 0; side < 2; ++side) {
      std::vector<double>& sorted = extremes_[view][side];
      const double extreme = admitted.extremes[view][side];
      sorted.insert(std::ranges::upper_bound(sorted, extreme, std::greater{}), extreme);
    }
  }
}

void Precedents::drop_oldest_block() {
  // The oldest precedent becomes context.
  for (std::size_t view = 0; view < kViews; ++view) {
    for (std::size_t side = 0; side < 2; ++side) {
      std::vector<double>& sorted = extremes_[view][side];
      const double extreme = blocks_[kContext].extremes[view][side];
      sorted.erase(std::ranges::lower_bound(sorted, extreme, std::greater{}));
    }
  }
  values.erase(values.begin(), values.begin() + kBlock);
  blocks_.erase(blocks_.begin());
}

void Precedents::rebuild() {
  require(std::ranges::all_of(values, [](double x) { return std::abs(x) <= kLargestValue; }),
          "values must be finite, and at most 1e300 in size");
  blocks_.clear();
  extremes_ = {};
  while (blocks() < values.size() / kBlock) close_block();
}

}  // namespace stillwell::detail
