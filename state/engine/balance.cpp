#include "state/engine/balance.hpp"

#include <algorithm>
#include <numeric>
#include <span>

namespace stillwell::detail {
namespace {

/// Hysteresis: balancing stops at a smaller gap than starts it, so noise does not restart it.
constexpr double kStartAbove = 1.2;
constexpr double kStopBelow = 1.1;

std::array<std::uint32_t, kShards> largest_first(const ShardLoads& loads) {
  std::array<std::uint32_t, kShards> shards{};
  std::iota(shards.begin(), shards.end(), 0);
  std::ranges::sort(shards, {}, [&](auto shard) { return std::pair{-loads[shard], shard}; });
  return shards;
}

std::size_t lightest(const std::vector<double>& totals, std::size_t begin, std::size_t end) {
  const auto among = std::span{totals}.subspan(begin, end - begin);
  return begin + static_cast<std::size_t>(std::ranges::min_element(among) - among.begin());
}

}  // namespace

std::vector<double> Assignment::totals(const ShardLoads& loads) const {
  std::vector<double> sums(workers);
  for (std::uint32_t shard = 0; shard < kShards; ++shard) sums[owners[shard]] += loads[shard];
  return sums;
}

void Assignment::resize(std::size_t count, const ShardLoads& loads) {
  // A shard without rows may get some later, so every shard has a small minimum weight.
  const double least = std::max(std::reduce(loads.begin(), loads.end()), 1.0) / (32 * kShards);
  ShardLoads weights = loads;
  for (double& weight : weights) weight += least;
  std::vector<double> sums = totals(weights);
  const double fair = std::reduce(sums.begin(), sums.end()) / static_cast<double>(count);
  sums.resize(std::max(count, workers));

  for (const std::uint32_t shard : largest_first(weights)) {
    const double weight = weights[shard];
    const std::size_t from = owners[shard];
    const std::size_t to = lightest(sums, count > workers ? workers : 0, count);
    const double slack = std::min(weight / 2, fair / 32);
    const bool both_gain =
        sums[from] - weight > fair - slack && sums[to] + weight < fair + slack && count > workers;
    if (from < count && !both_gain) continue;
    sums[from] -= weight;
    sums[to] += weight;
    owners[shard] = static_cast<std::uint8_t>(to);
  }
  workers = count;
}

void Assignment::balance(const ShardLoads& loads) {
  std::vector<double> sums = totals(loads);
  if (std::ranges::max(sums) <= kStartAbove * std::ranges::min(sums)) return;
  const auto shards = largest_first(loads);
  // The moves are bounded, since rounding could send a shard back and forth.
  for (std::uint32_t moves = 0; moves < 2 * kShards; ++moves) {
    const auto from = static_cast<std::size_t>(std::ranges::max_element(sums) - sums.begin());
    const std::size_t to = lightest(sums, 0, workers);
    if (sums[from] <= kStopBelow * sums[to]) return;
    // Moving a shard nearly as large as the gap would only swap the two workers' loads.
    const double gap = 0.9 * (sums[from] - sums[to]);
    const auto* const shard = std::ranges::find_if(
        shards, [&](auto each) { return owners[each] == from && loads[each] < gap; });
    // The remaining shards may be too small to be worth moving.
    if (shard == shards.end() || loads[*shard] < sums[from] / (8 * kShards)) return;
    sums[from] -= loads[*shard];
    sums[to] += loads[*shard];
    owners[*shard] = static_cast<std::uint8_t>(to);
  }
}

}  // namespace stillwell::detail
