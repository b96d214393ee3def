// What durability costs: a keyed EMA fed from memory, with RocksDB and with no store.
//
// The durable run goes on until three folds have ended. A run without a store comes before it and
// another after it, and the faster one counts. The second takes the same rows as the durable run,
// and must end with the states that the store has.

#include <algorithm>
#include <exception>
#include <vector>

#include <fmt/format.h>

#include "pool.hpp"
#include "scratch_folder.hpp"
#include "stillwell/operators/ema.hpp"
#include "stillwell/state/pipeline.hpp"

namespace stillwell {
namespace {

using namespace std::chrono_literals;

using bench::Pool;

constexpr std::uint64_t kFolds = 3;

Job job() { return {.key = {"key"}, .stages = {{"smooth", Ema{{.alpha = 0.1}}, {"x"}}}}; }

void measure(const std::string& parent, std::int64_t keys, Duration interval) {
  const Pool pool{keys};
  Pipeline before{job()};
  const Stats first = run(before, pool, ~std::uint64_t{0},
                          {interval, [](const Stats& stats) { return stats.seconds < 10; }});

  const bench::ScratchFolder folder{parent};
  Stats durable;
  {
    Pipeline pipeline{job(), open_store(folder.path())};
    durable = run(pipeline, pool, ~std::uint64_t{0},
                  {interval, [](const Stats& stats) { return stats.folds < kFolds; }});
  }
  Pipeline after{job()};
  const Stats second = run(after, pool, durable.rows_in, {interval, {}});

  const Pipeline reopened{job(), open_store(folder.path())};
  for (std::int64_t key = 0; key < keys; ++key) {
    const std::vector<std::string> text{std::to_string(key)};
    if (reopened.state(text) != after.state(text)) throw Error("the runs differ at key " + text[0]);
  }
  const double in_memory = std::max(first.rows_per_second(), second.rows_per_second());
  fmt::print("| {} | {} | {:.1f} | {:.1f} | {:.0f}% | {:.0f} s, {} commits, {} folds |\n",
             fmt::group_digits(static_cast<std::uint64_t>(keys)), format_duration(interval),
             in_memory / 1e6, durable.rows_per_second() / 1e6,
             100 * durable.rows_per_second() / in_memory, durable.seconds, durable.commits,
             durable.folds);
}

}  // namespace
}  // namespace stillwell

/// The argument is a folder on the disk to measure.
int main(int argc, char** argv) try {
  using namespace std::chrono_literals;
  const std::string parent = argc > 1 ? argv[1] : ".";
  fmt::print(
      "| Keys | Commit each | No store, M rows/s | RocksDB, M rows/s | Kept | Durable run |\n"
      "|---|---|---|---|---|---|\n");
  stillwell::measure(parent, 1'000, 100ms);
  stillwell::measure(parent, 1'000'000, 1s);
} catch (const std::exception& error) {
  (void)std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
