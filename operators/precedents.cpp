#include "stillwell/operators/precedents.hpp"

#include <array>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>

#include "stillwell/core/operator.hpp"

namespace stillwell::detail {
namespace {

/// The number of newest blocks that do not yet count as precedents.
constexpr std::size_t kRecent = 3;
/// A change of up to this many standard deviations is noise.
constexpr double kDeviations = 5;
/// The weights of a difference in context and of a difference in level.
constexpr double kContextWeight = 0.25;
constexpr double kLevelWeight = 0.5;
/// The noise variance of a level, relative to the noise variance of one row.
constexpr double kLevelVariance = std::numbers::pi / 2 / Precedents::kBlock;
/// This many blocks at each extreme are outliers if they widen the range by over this factor.
constexpr std::size_t kOutlierBlocks = 2;
constexpr double kOutlierFactor = 16;

/// The minimum range relative to the values' magnitude, so that rounding error is not novel.
constexpr double kMinRange = 0x1p-44;
/// Values are clamped to this magnitude so that no sum or difference overflows.
constexpr double kLargestValue = 1e300;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// The Euclidean norm, scaled so that the squares neither overflow nor underflow.
double norm(std::span<const double> sizes) {
  const double largest = std::ranges::max(sizes);
  if (largest == 0) return 0;
  double sum = 0;
  for (const double size : sizes) sum += (size / largest) * (size / largest);
  return largest * std::sqrt(sum);
}

}  // namespace

double Precedents::add(double x, std::size_t capacity) {
  values.push_back(std::clamp(x, -kLargestValue, kLargestValue));
  const double novelty = blocks() > kContext + kRecent ? newest_novelty() : 0;
  if (ends_block()) {
    values.reserve(capacity);
    blocks_.reserve(capacity / kBlock);
    scratch_.reserve(capacity / kBlock);
    blocks_.push_back(summary(blocks()));
    if (values.size() + kBlock > capacity) {
      values.erase(values.begin(), values.begin() + kBlock);
      blocks_.erase(blocks_.begin());
    }
    update_statistics();
  }
  return novelty;
}

double Precedents::newest_novelty() const {
  const double x = values.back();
  const double step = std::abs(x - values[values.size() - 2]);
  const double level = level_at(values.size() - 1);
  const double level_before = level_at(values.size() - 1 - kBlock);
  // A value is only noise if it is near the median of each of the last few blocks, so that a
  // gradual move counts too.
  double move = 0;
  for (const Block& block : std::span{blocks_}.last(kRecent + 1)) {
    move = std::max(move, std::abs(x - block.median));
  }

  // `variance` is the noise variance of `change`, relative to that of one row.
  const auto exceeds_noise = [this](double change, double variance) {
    return std::abs(change) > kDeviations * std::sqrt(variance) * noise_;
  };
  const double magnitude = std::max({std::abs(x), std::abs(level), std::abs(level_before)});
  const auto share = [magnitude](double distance, double range) {
    return distance > 0 ? distance / (distance + std::max(range, kMinRange * magnitude)) : 0;
  };
  double of_value = 0;
  double of_level = 0;
  if (exceeds_noise(move, 1 + kLevelVariance)) of_value = value_distance(x, blocks_.back().mean);
  if (exceeds_noise(step, 2)) of_value = std::max(of_value, step - known_step_);
  if (exceeds_noise(level - level_before, 2 * kLevelVariance)) {
    of_level = kLevelWeight * level_distance(level, level_before);
  }
  return std::max(share(of_value, value_coverage_.range), share(of_level, level_coverage_.range));
}

double Precedents::value_distance(double x, double context) const {
  double nearest = kInfinity;
  // Search newest first: recent blocks tend to be nearest, and a close match prunes the others.
  for (std::size_t block = blocks() - kRecent - 1; block >= kContext; --block) {
    const double apart = kContextWeight * std::abs(context - blocks_[block - 1].mean);
    if (apart + blocks_[block].values.distance(x) >= nearest) continue;
    double gap = kInfinity;
    for (const double value : block_values(block)) gap = std::min(gap, std::abs(x - value));
    nearest = std::min(nearest, apart + gap);
  }
  return nearest + value_coverage_.known.distance(x);
}

double Precedents::level_distance(double level, double context) const {
  double nearest = kInfinity;
  for (std::size_t block = kContext; block + kRecent < blocks(); ++block) {
    const double apart = kContextWeight * blocks_[block - 1].levels.distance(context);
    nearest = std::min(nearest, apart + blocks_[block].levels.distance(level));
  }
  return nearest + level_coverage_.known.distance(level);
}

double Precedents::level_at(std::size_t row) const {
  std::array<double, kBlock> window{};
  std::ranges::copy(std::span{values}.first(row + 1).last(kBlock), window.begin());
  std::ranges::sort(window);
  return (window[(kBlock / 2) - 1] + window[kBlock / 2]) / 2;
}

Precedents::Block Precedents::summary(std::size_t block) const {
  const std::span own = block_values(block);
  const auto [low, high] = std::ranges::minmax(own);
  const double mean = std::accumulate(own.begin(), own.end(), 0.0) / kBlock;
  Block result{.values = {low, high}, .levels = {kInfinity, -kInfinity}, .mean = mean};
  if (block == 0) return result;

  std::array<double, kBlock> steps{};
  std::array<double, kBlock> deviations{};
  for (std::size_t i = 0; i < kBlock; ++i) {
    const std::size_t row = (block * kBlock) + i;
    steps[i] = std::abs(values[row] - values[row - 1]);
    deviations[i] = std::abs(values[row] - mean);
    // The last row's level is the block's median.
    result.median = level_at(row);
    result.levels.include({result.median, result.median});
  }
  result.largest_step = std::ranges::max(steps);
  // A step has twice the variance of the noise.
  result.step_noise = norm(steps) / std::sqrt(2 * kBlock);
  result.spread_noise = norm(deviations) / std::sqrt(kBlock - 1);
  return result;
}

double Precedents::ranked(std::size_t rank, auto projection) {
  scratch_.resize(blocks() - kContext);
  std::ranges::transform(std::span{blocks_}.subspan(kContext), scratch_.begin(), projection);
  const auto place = scratch_.begin() + static_cast<std::ptrdiff_t>(rank);
  std::ranges::nth_element(scratch_, place);
  return *place;
}

Precedents::Coverage Precedents::coverage(Interval Block::* part) {
  Interval known{kInfinity, -kInfinity};
  Interval all = known;
  for (std::size_t block = kContext; block < blocks(); ++block) {
    all.include(blocks_[block].*part);
    if (block + kRecent < blocks()) known = all;
  }

  const std::size_t count = blocks() - kContext;
  const std::size_t outliers = std::min(kOutlierBlocks, (count - 1) / 2);
  const double high =
      ranked(count - 1 - outliers, [part](const Block& one) { return (one.*part).high; });
  const double low = ranked(outliers, [part](const Block& one) { return (one.*part).low; });
  const double full = all.high - all.low;
  return {known, full > kOutlierFactor * (high - low) ? high - low : full};
}

void Precedents::update_statistics() {
  if (blocks() <= kContext) return;
  value_coverage_ = coverage(&Block::values);
  level_coverage_ = coverage(&Block::levels);
  known_step_ = 0;
  for (std::size_t block = kContext; block + kRecent < blocks(); ++block) {
    known_step_ = std::max(known_step_, blocks_[block].largest_step);
  }
  // A series that alternates has large steps, and one with a trend has a large spread.
  const std::size_t middle = (blocks() - kContext) / 2;
  noise_ = std::min(ranked(middle, &Block::step_noise), ranked(middle, &Block::spread_noise));
}

void Precedents::rebuild() {
  require(std::ranges::all_of(values, [](double x) { return std::abs(x) <= kLargestValue; }),
          "values must be finite, and at most 1e300 in size");
  blocks_.clear();
  value_coverage_ = level_coverage_ = {};
  noise_ = 0;
  while (blocks() < values.size() / kBlock) blocks_.push_back(summary(blocks()));
  update_statistics();
}

}  // namespace stillwell::detail
