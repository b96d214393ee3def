// What a pipeline adds to a keyed EMA: time, beside a bare loop over dense arrays; and the latency
// of a row, when rows come at a steady rate. The argument is a folder on the disk to use.

#include <algorithm>
#include <thread>

#include <fmt/format.h>

#include "pool.hpp"
#include "scratch_folder.hpp"
#include "stillwell/core/erase.hpp"
#include "stillwell/operators/ema.hpp"

namespace stillwell::bench {
namespace {

using Clock = std::chrono::steady_clock;

constexpr double kAlpha = 0.1;
constexpr std::uint64_t kRows = 4 * kPoolRows;

Job smoothing() { return {.key = {"key"}, .stages = {{"smooth", Ema{{.alpha = kAlpha}}, {"x"}}}}; }

template <class Work>
double nanoseconds_per_row(const Work& work) {
  const auto start = Clock::now();
  work();
  return static_cast<double>((Clock::now() - start).count()) / kRows;
}

/// The key is the index, and no value is missing. Returns the last average of key 0.
double bare_loop(const Pool& pool, std::size_t keys) {
  detail::LargeVector<std::pair<double, double>> states(keys);
  static std::array<volatile double, kBatchRows> results;
  for (std::uint64_t row = 0; row < kRows; ++row) {
    auto& [total, weight] = states[static_cast<std::size_t>(pool.keys[row % kPoolRows])];
    total = ((1 - kAlpha) * total) + pool.values[row % kPoolRows];
    weight = ((1 - kAlpha) * weight) + 1;
    results[row % kBatchRows] = total / weight;
  }
  return states[0].first / states[0].second;
}

void compare_with_loop(std::int64_t keys) {
  const Pool pool{keys};
  double bare = 1e9;
  double own = 1e9;
  for (int turn = 0; turn < 3; ++turn) {
    double expected = 0;
    bare = std::min(bare, nanoseconds_per_row(
                              [&] { expected = bare_loop(pool, static_cast<std::size_t>(keys)); }));
    Pipeline pipeline{smoothing()};
    own = std::min(own, nanoseconds_per_row([&] { run(pipeline, pool, kRows, {}); }));
    const std::string key = "0";
    const double found = pipeline.state({&key, 1})["smooth"]["value"].as_number();
    if (std::abs(found - expected) > 1e-9) throw Error("the averages differ");
  }
  fmt::print("| {} | {:.1f} | {:.1f} | {:.0f}% |\n", fmt::group_digits(keys), bare, own,
             100 * bare / own);
}

/// Row n is due n periods after the start, whether or not the pipeline is ready for it.
struct Schedule {
  Duration period;
  Clock::time_point start = Clock::now();

  [[nodiscard]] std::size_t due() const {
    return static_cast<std::size_t>((Clock::now() - start) / period);
  }

  /// Adds the microseconds that each further row, up to `end`, has taken until now.
  void note(std::vector<double>& delays, std::size_t end) const {
    const Duration now = Clock::now() - start;
    while (delays.size() < end) {
      delays.push_back(static_cast<double>((now - (period * std::ssize(delays)) - period).count()) /
                       1e3);
    }
  }
};

class SteadySource final : public Source {
 public:
  SteadySource(const Pool& pool, const Schedule& schedule, std::size_t rows)
      : pool_(&pool), schedule_(&schedule), rows_(rows) {}

  [[nodiscard]] std::string name() const override { return "steady"; }
  std::vector<std::string> open(const Positions& /*positions*/,
                                const SourceContext& /*context*/) override {
    return {"key", "x"};
  }
  const Rows* read() override {
    first_ += batch_.cells.rows();
    if (first_ == rows_) return nullptr;
    while (schedule_->due() <= first_) std::this_thread::yield();
    const std::size_t count = std::min({schedule_->due(), rows_, first_ + kBatchRows}) - first_;
    batch_.cells = {};
    batch_.cells.add("key", std::span{pool_->keys}.subspan(first_, count))
        .add("x", std::span{pool_->values}.subspan(first_, count));
    return &batch_;
  }
  void mark(std::size_t rows, Positions& positions) override {
    positions.set("pool:1", first_ + rows);
  }

 private:
  const Pool* pool_;
  const Schedule* schedule_;
  std::size_t rows_;
  std::size_t first_ = 0;
  Rows batch_;
};

class TimingSink final : public NoSink {
 public:
  TimingSink(const Schedule& schedule, std::size_t rows) : schedule_(&schedule) {
    for (std::vector<double>* delays : {&written, &durable}) {
      delays->resize(rows);  // So that no page is first touched while rows flow.
      delays->clear();
    }
  }

  void write(const Output& output) override {
    schedule_->note(written, written.size() + output.rows);
  }
  void mark(Positions& /*positions*/, bool /*last*/) override { marked_ = written.size(); }
  void committed() override { schedule_->note(durable, marked_); }

  std::vector<double> written;
  std::vector<double> durable;

 private:
  const Schedule* schedule_;
  std::size_t marked_ = 0;
};

void measure_latency(const std::string& parent, std::int64_t keys, std::int64_t rate) {
  const Pool pool{keys};
  const ScratchFolder folder{parent};
  Pipeline pipeline{smoothing(), open_store(folder.path())};
  const auto rows = static_cast<std::size_t>(5 * rate);
  Schedule schedule{Duration{std::chrono::seconds{1}} / rate};
  SteadySource source{pool, schedule, rows};
  TimingSink sink{schedule, rows};
  schedule.start = Clock::now();
  pipeline.run(source, sink);
  fmt::print("| {} | {} |", fmt::group_digits(keys), fmt::group_digits(rate));
  for (std::vector<double>* delays : {&sink.written, &sink.durable}) {
    std::ranges::sort(*delays);
    for (const std::size_t thousandths : {500U, 990U, 999U}) {
      fmt::print(" {:.1f} |",
                 delays->at(rows * thousandths / 1000) / (delays == &sink.durable ? 1e3 : 1));
    }
  }
  fmt::print("\n");
}

}  // namespace
}  // namespace stillwell::bench

int main(int argc, char** argv) try {
  using namespace stillwell::bench;
  fmt::print(
      "| Keys | Bare loop, ns a row | Pipeline, ns a row | Of the loop's rate "
      "|\n|---|---|---|---|\n");
  for (const std::int64_t keys : {1000, 1'000'000}) compare_with_loop(keys);
  fmt::print(
      "\n| Keys | Rows a second | Written, µs: p50 | p99 | p99.9 | Durable, ms: p50 | p99 | p99.9 "
      "|\n"
      "|---|---|---|---|---|---|---|---|\n");
  for (const std::int64_t keys : {1000, 1'000'000}) {
    for (const std::int64_t rate : {10'000, 1'000'000}) {
      measure_latency(argc > 1 ? argv[1] : ".", keys, rate);
    }
  }
} catch (const std::exception& error) {
  (void)std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
