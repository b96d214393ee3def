// The commit path: each call changes every key and waits for its synced commit. Folds are included.

#include <numeric>
#include <vector>

#include <benchmark/benchmark.h>

#include "scratch_folder.hpp"
#include "stillwell/operators/ema.hpp"
#include "stillwell/state/pipeline.hpp"

namespace stillwell {
namespace {

void commit(benchmark::State& timer) {
  std::vector<std::int64_t> keys(static_cast<std::size_t>(timer.range(0)));
  std::iota(keys.begin(), keys.end(), 0);
  const std::vector<double> values(keys.size(), 1.5);
  Batch batch;
  batch.add("key", keys).add("x", values);

  const bench::ScratchFolder folder{"."};
  Pipeline pipeline{{.key = {"key"}, .stages = {{"smooth", Ema{{.alpha = 0.1}}, {"x"}}}},
                    open_store(folder.path())};
  pipeline.process(batch);
  for ([[maybe_unused]] auto iteration : timer) pipeline.process(batch);
  timer.counters["key"] = {
      static_cast<double>(keys.size()),
      static_cast<benchmark::Counter::Flags>(benchmark::Counter::kIsIterationInvariantRate |
                                             benchmark::Counter::kInvert)};
}

BENCHMARK(commit)
    ->ArgName("keys")
    ->Arg(1)
    ->Arg(1000)
    ->Arg(1'000'000)
    ->UseRealTime()
    ->MinTime(2)
    ->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace stillwell
