// The longest gap in the output of a job with 1,000,000 keys, with and without rescales. The
// argument is a folder on the disk to use.

#include <algorithm>
#include <array>
#include <chrono>
#include <thread>

#include <fmt/format.h>

#include "pool.hpp"
#include "scratch_folder.hpp"
#include "stillwell/models/kalman.hpp"

namespace stillwell::bench {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Milliseconds = std::chrono::duration<double, std::milli>;

class GapSink final : public NoSink {
 public:
  void write(const Output& /*output*/) override {
    const auto now = Clock::now();
    longest = std::max<Milliseconds>(longest, now - last_.value_or(now));
    last_ = now;
  }

  Milliseconds longest{};

 private:
  std::optional<Clock::time_point> last_;
};

/// Another thread goes round the counts of workers, one each 50 ms.
double longest_gap(Pipeline& pipeline, const Pool& pool, std::span<const int> counts) {
  pipeline.rescale(2);
  const std::jthread rescaler{[&](const std::stop_token& stop) {
    for (std::size_t i = 0; !counts.empty() && !stop.stop_requested(); ++i) {
      pipeline.rescale(counts[i % counts.size()]);
      std::this_thread::sleep_for(50ms);
    }
  }};
  PoolSource source{pool, kPoolRows};
  GapSink sink;
  pipeline.run(source, sink);
  return sink.longest.count();
}

void measure(const Pool& pool, const std::shared_ptr<Store>& store) {
  constexpr std::size_t kTurns = 7;
  Pipeline pipeline{{.key = {"key"}, .stages = {{"level", Kalman{{.Q = 0.1}}, {"x"}}}}, store};
  run(pipeline, pool, kPoolRows, {});
  std::array<double, kTurns> steady{};
  std::array<double, kTurns> rescaled{};
  for (std::size_t turn = 0; turn < kTurns; ++turn) {
    steady[turn] = longest_gap(pipeline, pool, {});
    rescaled[turn] = longest_gap(pipeline, pool, std::array{1, 2, 4, 2});
  }
  std::ranges::sort(steady);
  std::ranges::sort(rescaled);
  const Stats stats = pipeline.stats();
  fmt::print(
      "| {} | {:.1f} ({:.1f}) | {:.1f} ({:.1f}) | {:.2f}x | {} | {:.0f}% |\n",
      store ? "RocksDB" : "none", steady[kTurns / 2], steady.back(), rescaled[kTurns / 2],
      rescaled.back(), rescaled[kTurns / 2] / steady[kTurns / 2], stats.workers.shards_moved,
      100 * static_cast<double>(stats.workers.rows_spread) / static_cast<double>(stats.rows_in));
}

}  // namespace
}  // namespace stillwell::bench

int main(int argc, char** argv) try {
  namespace bench = stillwell::bench;
  const bench::ScratchFolder folder{argc > 1 ? argv[1] : "."};
  const bench::Pool pool{1'000'000};
  fmt::print("| Store | Steady, ms | With rescales, ms | Ratio | Shards moved | Rows spread |\n");
  fmt::print("|---|---|---|---|---|---|\n");
  bench::measure(pool, stillwell::open_store(folder.path()));
  bench::measure(pool, nullptr);
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
