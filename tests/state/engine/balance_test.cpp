#include "state/engine/balance.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "stillwell/operators/mean.hpp"
#include "stillwell/state/pipeline.hpp"
#include "support.hpp"

namespace stillwell {
namespace {

using detail::Assignment;
using detail::ShardLoads;
using ::testing::ElementsAre;

/// Keys 0, 1, ... with chances in proportion to 1 / rank^exponent.
class Zipf {
 public:
  Zipf(std::size_t keys, double exponent) : chances_(keys), sums_(keys) {
    for (double rank = 1; double& chance : chances_) chance = std::pow(rank++, -exponent);
    const double total = std::reduce(chances_.begin(), chances_.end());
    for (double& chance : chances_) chance /= total;
    std::partial_sum(chances_.begin(), chances_.end(), sums_.begin());
  }

  [[nodiscard]] ShardLoads loads() const {
    ShardLoads loads{};
    for (std::size_t key = 0; key < chances_.size(); ++key) {
      const std::string text = std::to_string(key);
      loads[shard_of({&text, 1})] += chances_[key];
    }
    return loads;
  }

  void feed(Pipeline& pipeline, std::size_t rows) {
    std::vector<std::int64_t> keys(rows);
    for (std::int64_t& key : keys) {
      key = std::ranges::lower_bound(sums_, dice_.fraction()) - sums_.begin();
    }
    Batch batch;
    pipeline.process(batch.add("key", keys).add("x", keys));
  }

 private:
  std::vector<double> chances_;
  std::vector<double> sums_;
  Dice dice_{1};
};

Job job_with(WorkerCount workers) {
  return {.key = {"key"}, .workers = workers, .stages = {{"mean", Mean{}, {"x"}}}};
}

/// No assignment can do better than an even split, or than the largest shard by itself.
double best_possible(const ShardLoads& loads, std::size_t workers) {
  return std::max(1 / static_cast<double>(workers), std::ranges::max(loads));
}

TEST(Balance, OneMoreWorkerTakesItsShareAndNothingElseMoves) {
  for (const double exponent : {0.0, 0.5, 0.8}) {
    const ShardLoads loads = Zipf{100'000, exponent}.loads();
    Assignment now;
    for (std::size_t n = 1; n < 16; ++n) {
      const Assignment before = now;
      now.resize(n + 1, loads);
      double moved = 0;
      for (std::uint32_t shard = 0; shard < kShards; ++shard) {
        if (now.owners[shard] == before.owners[shard]) continue;
        EXPECT_EQ(now.owners[shard], n);
        moved += loads[shard];
      }
      EXPECT_NEAR(moved * static_cast<double>(n + 1), 1, 0.1) << n << " at " << exponent;
    }
  }
}

TEST(Balance, OneWorkerLessMovesOnlyItsShards) {
  const ShardLoads loads = Zipf{100'000, 0.5}.loads();
  Assignment now;
  now.resize(8, loads);
  const Assignment before = now;
  now.resize(7, loads);
  for (std::uint32_t shard = 0; shard < kShards; ++shard) {
    EXPECT_EQ(now.owners[shard] != before.owners[shard], before.owners[shard] == 7);
  }
  EXPECT_LT(std::ranges::max(now.totals(loads)), 1.05 / 7);
}

TEST(Balance, ZipfLoadsComeWithinFifteenPercentOfTheBestAndThenStayPut) {
  for (const double exponent : {0.7, 0.9, 1.0, 1.1, 1.3, 2.0}) {
    for (const std::size_t keys : {1'000U, 100'000U}) {
      const ShardLoads loads = Zipf{keys, exponent}.loads();
      for (const std::size_t workers : {2U, 3U, 4U, 8U, 16U, 32U}) {
        Assignment now;
        now.resize(workers, {});
        now.balance(loads);
        EXPECT_LE(std::ranges::max(now.totals(loads)), 1.15 * best_possible(loads, workers))
            << workers << " workers, " << keys << " keys, exponent " << exponent;
        const Assignment settled = now;
        now.balance(loads);
        EXPECT_EQ(now.owners, settled.owners);
      }
    }
  }
}

TEST(Balance, ASmallGapMovesNothingAndALargeOneTheLargestShardThatFits) {
  Assignment now{2, {0, 0, 0, 1}};
  now.balance({5, 3, 3.5, 10});
  EXPECT_THAT(std::span{now.owners}.first(4), ElementsAre(0, 0, 0, 1));
  now.balance({10, 3, 1, 8});
  EXPECT_THAT(std::span{now.owners}.first(4), ElementsAre(0, 1, 0, 1));
}

TEST(Balance, ARunningPipelineMeasuresItsLoadAndEvensItOut) {
  Zipf keys{10'000, 1.0};
  Pipeline pipeline{job_with(8)};
  keys.feed(pipeline, 1'000'000);
  const WorkerReport report = pipeline.workers();
  const double heaviest = std::ranges::max(report.workers, {}, &WorkerReport::Worker::load).load;
  EXPECT_GE(heaviest, 1.0 / 8);
  EXPECT_LE(heaviest, 1.15 * best_possible(keys.loads(), 8));
  EXPECT_GT(report.shards_moved, 0);
  EXPECT_FALSE(report.hot_key);
}

TEST(Balance, ARescaleSaysWhatItMoved) {
  Pipeline pipeline{job_with(3)};
  Zipf{10'000, 0}.feed(pipeline, 20'000);
  const Rescaled change = pipeline.rescale(4);
  EXPECT_EQ(std::pair(change.from, change.to), std::pair(3UL, 4UL));
  EXPECT_NEAR(change.load_moved, 0.25, 0.02);
  EXPECT_EQ(change.shards_moved, pipeline.workers().workers[3].shards);
  EXPECT_EQ(pipeline.rescale(4).shards_moved, 0);
  EXPECT_THAT([&] { pipeline.rescale(0); }, throws<UsageError>("from 1 to 256, or auto; found 0"));
}

TEST(Balance, AKeyWithMoreThanAWorkersShareIsReported) {
  Pipeline pipeline{job_with(4)};
  Zipf{10'000, 2.0}.feed(pipeline, 20'000);
  const auto hot = pipeline.workers().hot_key.value_or(WorkerReport::HotKey{});
  EXPECT_THAT(hot.key, ElementsAre("0"));
  EXPECT_NEAR(hot.load, 6 / (M_PI * M_PI), 0.02);
}

}  // namespace
}  // namespace stillwell
