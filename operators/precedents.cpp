#include "stillwell/operators/precedents.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>

#include "stillwell/core/operator.hpp"

namespace stillwell {
namespace {

/// The newest blocks, which are no precedent yet.
constexpr std::size_t kRecent = 3;
/// A change of up to this many standard deviations is noise.
constexpr double kDeviations = 5;
/// What a difference counts for in a context and in a level, against one in a value.
constexpr double kContextWeight = 0.25;
constexpr double kLevelWeight = 0.5;
/// This many blocks at each end are wild if they widen the range by more than this factor.
constexpr std::size_t kWildBlocks = 2;
constexpr double kWildFactor = 16;

/// The least range, relative to the values, so that rounding is no departure.
constexpr double kLeastRange = 0x1p-44;
/// Values are held within this, so that no sum or difference overflows.
constexpr double kLargest = 1e300;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

double mean_of(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

}  // namespace

double Precedents::Interval::distance(double x) const { return std::max({0.0, low - x, x - high}); }

void Precedents::Interval::include(const Interval& other) {
  low = std::min(low, other.low);
  high = std::max(high, other.high);
}

Precedents::Departure Precedents::add(double x, std::size_t capacity) {
  values.push_back(std::clamp(x, -kLargest, kLargest));
  const Departure departure = blocks() > kRecent + 1 ? newest_departure() : Departure{};
  if (ends_block()) {
    values.reserve(capacity);
    blocks_.reserve(capacity / kBlock);
    scratch_.reserve(capacity / kBlock);
    blocks_.push_back(summary(blocks()));
    if (values.size() + kBlock > capacity) {
      values.erase(values.begin(), values.begin() + kBlock);
      blocks_.erase(blocks_.begin());
    }
    survey();
  }
  return departure;
}

Precedents::Departure Precedents::newest_departure() const {
  const std::span last = std::span{values}.last(2 * kBlock);
  const double x = last.back();
  const double context = blocks_.back().mean;
  const double step = std::abs(x - last[last.size() - 2]);
  const double level = mean_of(last.last(kBlock));
  const double level_before = mean_of(last.first(kBlock));

  // `variance` is what noise gives the change, in units of one row's.
  const auto exceeds_noise = [this](double change, double variance) {
    return std::abs(change) > kDeviations * std::sqrt(variance) * noise_;
  };
  double distance = 0;
  if (exceeds_noise(x - context, 1 + (1.0 / kBlock))) distance = value_distance(x, context);
  if (exceeds_noise(level - level_before, 2.0 / kBlock)) {
    distance = std::max(distance, kLevelWeight * level_distance(level, level_before));
  }
  if (exceeds_noise(step, 2)) distance = std::max(distance, step - known_step_);

  const double magnitude = std::max({std::abs(x), std::abs(level), std::abs(level_before)});
  return {distance, std::max(range_, kLeastRange * magnitude)};
}

double Precedents::value_distance(double x, double context) const {
  double nearest = kInfinity;
  // Newest first, as those tend to be nearest, and a near one rules out most other blocks.
  for (std::size_t block = blocks() - kRecent - 1; block > 0; --block) {
    const double apart = kContextWeight * std::abs(context - blocks_[block - 1].mean);
    if (apart + blocks_[block].extent.distance(x) >= nearest) continue;
    double gap = kInfinity;
    for (const double value : block_values(block)) gap = std::min(gap, std::abs(x - value));
    nearest = std::min(nearest, apart + gap);
  }
  return nearest + known_values_.distance(x);
}

double Precedents::level_distance(double level, double context) const {
  double nearest = kInfinity;
  for (std::size_t block = 1; block + kRecent < blocks(); ++block) {
    const double apart = kContextWeight * std::abs(context - blocks_[block - 1].mean);
    nearest = std::min(nearest, apart + std::abs(level - blocks_[block].mean));
  }
  return nearest + known_levels_.distance(level);
}

std::span<const double> Precedents::block_values(std::size_t block) const {
  return std::span{values}.subspan(block * kBlock, kBlock);
}

Precedents::Block Precedents::summary(std::size_t block) const {
  const std::span own = block_values(block);
  const auto [low, high] = std::ranges::minmax(own);
  Block result{.extent = {low, high}, .mean = mean_of(own)};
  if (block == 0) return result;

  std::array<double, kBlock> steps{};
  for (std::size_t i = 0; i < kBlock; ++i) {
    steps[i] = std::abs(own[i] - values[(block * kBlock) + i - 1]);
  }
  result.largest_step = std::ranges::max(steps);
  if (result.largest_step == 0) return result;
  // Scaled, so that the squares stay in range. A step has twice the variance of the noise.
  for (double& step : steps) {
    step /= result.largest_step;
    step *= step;
  }
  result.noise = result.largest_step * std::sqrt(mean_of(steps) / 2);
  return result;
}

template <class Projection>
double Precedents::ranked(std::size_t rank, Projection projection) {
  scratch_.resize(blocks() - 1);
  std::ranges::transform(std::span{blocks_}.subspan(1), scratch_.begin(), projection);
  const auto place = scratch_.begin() + static_cast<std::ptrdiff_t>(rank);
  std::ranges::nth_element(scratch_, place);
  return *place;
}

void Precedents::survey() {
  if (blocks() < 2) return;
  known_values_ = known_levels_ = {kInfinity, -kInfinity};
  known_step_ = 0;
  Interval all = known_values_;
  for (std::size_t block = 1; block < blocks(); ++block) {
    const Block& one = blocks_[block];
    all.include(one.extent);
    if (block + kRecent >= blocks()) continue;
    known_values_.include(one.extent);
    known_levels_.include({one.mean, one.mean});
    known_step_ = std::max(known_step_, one.largest_step);
  }

  const std::size_t count = blocks() - 1;
  const std::size_t wild = std::min(kWildBlocks, (count - 1) / 2);
  const double tame = ranked(count - 1 - wild, [](const Block& one) { return one.extent.high; }) -
                      ranked(wild, [](const Block& one) { return one.extent.low; });
  range_ = all.high - all.low > kWildFactor * tame ? tame : all.high - all.low;
  noise_ = ranked(count / 2, &Block::noise);
}

void Precedents::rebuild() {
  require(std::ranges::all_of(values, [](double x) { return std::abs(x) <= kLargest; }),
          "values must be finite, and at most 1e300 in size");
  blocks_.clear();
  range_ = noise_ = 0;
  while (blocks() < values.size() / kBlock) blocks_.push_back(summary(blocks()));
  survey();
}

}  // namespace stillwell
