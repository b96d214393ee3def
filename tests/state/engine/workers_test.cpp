// One answer, whatever the workers, the memory limit and the moments of a crash.

#include <atomic>
#include <cmath>
#include <deque>
#include <functional>
#include <thread>

#include "stillwell/operators/ema.hpp"
#include "stillwell/operators/rolling_mean.hpp"
#include "stillwell/state/map.hpp"
#include "stillwell/state/pipeline.hpp"
#include "support.hpp"

namespace stillwell {
namespace {

using namespace std::chrono_literals;
using Lines = std::vector<std::string>;

constexpr std::size_t kRows = 12'000;

/// A few busy keys and many rare ones, a little out of order, with some late and some wild times.
struct Events {
  Events() {
    Dice dice{7};
    for (std::size_t row = 0; row < kRows; ++row) {
      keys.push_back(dice.below(dice.below(2) == 0 ? 20 : 900));
      const std::int64_t lag = dice.below(100) == 0 ? 900 : dice.below(40);
      const std::int64_t lead = dice.below(300) == 0 ? 1'000'000 : 0;
      times.emplace_back((static_cast<std::int64_t>(row) + lead - lag) * 1s);
      values.push_back(static_cast<double>(dice.below(1000)));
    }
  }

  [[nodiscard]] Batch part(std::size_t first, std::size_t count) const {
    Batch batch;
    batch.add("key", std::span{keys}.subspan(first, count));
    batch.add("ts", std::span{times}.subspan(first, count));
    batch.add("x", std::span{values}.subspan(first, count));
    return batch;
  }

  std::vector<std::int64_t> keys;
  std::vector<Time> times;
  std::vector<double> values;
};

class EventSource final : public Source {
 public:
  /// `next_size` is called before each batch.
  explicit EventSource(std::function<std::int64_t()> next_size) : size_(std::move(next_size)) {}

  [[nodiscard]] std::string name() const override { return "events"; }
  std::vector<std::string> open(const Positions& positions,
                                const SourceContext& /*context*/) override {
    const auto found = positions.all().find(name());
    if (found != positions.all().end()) end_ = static_cast<std::size_t>(found->second.as_integer());
    return {"key", "ts", "x"};
  }
  const Rows* read() override {
    static const Events events;
    first_ = end_;
    end_ = std::min(kRows, first_ + static_cast<std::size_t>(size_()));
    rows_.cells = events.part(first_, end_ - first_);
    return first_ < kRows ? &rows_ : nullptr;
  }
  void mark(std::size_t rows, Positions& positions) override {
    positions.set(name(), first_ + rows);
  }

 private:
  std::function<std::int64_t()> size_;
  std::size_t first_ = 0;
  std::size_t end_ = 0;
  Rows rows_;
};

class LineSink final : public Sink {
 public:
  LineSink(std::string name, Lines& lines) : name_(std::move(name)), lines_(&lines) {}

  [[nodiscard]] std::string name() const override { return name_; }
  bool open(const Positions& positions, const Layout& /*layout*/) override {
    const auto found = positions.all().find(name_);
    kept_ = found != positions.all().end() ? found->second.as_integer() : 0;
    lines_->resize(static_cast<std::size_t>(kept_));
    return false;
  }
  void start() override {}
  void write(const Output& output) override {
    for (std::size_t row = 0; row < output.rows; ++row) {
      std::string& line = lines_->emplace_back();
      for (const auto& columns : {output.cells, output.added}) {
        for (const Column& column : columns) line += text_of(column.cell(row)) + ',';
      }
    }
  }
  void mark(Positions& positions, bool /*last*/) override { positions.set(name_, lines_->size()); }

 private:
  std::string name_;
  Lines* lines_;
  std::int64_t kept_ = 0;
};

struct Recent {
  std::deque<double> values;
  STILLWELL_FIELDS(values)
};

/// It costs enough to be spread, and does all that a handler can.
AnyOperator unruly(bool has_timers) {
  const auto on_row = [has_timers](Recent& recent, Row& row) {
    recent.values.push_back(row[0]);
    if (recent.values.size() > 4) recent.values.pop_front();
    double churned = recent.values.front();
    for (int i = 0; i < 600; ++i) churned = std::sqrt(churned + row[0]);
    const auto whole = static_cast<std::size_t>(row[0]);
    if (has_timers && whole % 7 == 0) row.set_timer(row.time() + 50s);
    if (whole % 31 == 0) row.clear_state();
    if (whole % 499 == 0) throw std::runtime_error("unlucky");
    return std::vector<double>(whole % 3, churned);
  };
  if (!has_timers) return stateful_map<Recent>(on_row);
  return stateful_map<Recent>(on_row, [](Recent& recent, Row& /*row*/) {
    return static_cast<double>(recent.values.size());
  });
}

struct Outcome {
  Lines rows;
  Lines rejects;
  Lines states;
  /// Summed over the runs.
  std::uint64_t spread = 0;
  std::uint64_t evicted = 0;
};

struct Crash : std::exception {};

class OneAnswer : public ::testing::TestWithParam<const char*> {
 protected:
  static bool has_timers() { return std::string_view{GetParam()} == "Timers"; }

  [[nodiscard]] static Job job(WorkerCount workers, std::optional<std::int64_t> limit = {}) {
    const std::string_view kind = GetParam();
    Job job{.key = {"key"}, .time = "ts", .workers = workers, .memory_limit = limit};
    if (kind != "Maps") job.max_delay = 30s;
    if (kind != "Maps") job.max_ahead = 5000s;
    if (kind == "Expiry" || has_timers()) job.ttl = 700s;
    job.stages = {
        {"first", unruly(has_timers()), {"x"}},
        {"centred", RollingMean{{.window = 3, .center = true, .min_periods = 1}}, {"first"}},
        {"smooth", Ema{{.alpha = 0.3}}, {"centred"}}};
    if (kind != "Maps") job.stages.push_back({"second", unruly(has_timers()), {"x"}});
    return job;
  }

  /// False if `before_batch` threw `Crash`.
  static bool run(const Job& job, const std::shared_ptr<Store>& store, Outcome& outcome,
                  const std::function<std::int64_t(Pipeline&)>& before_batch) {
    Pipeline pipeline{job, store, std::make_unique<LineSink>("rejects", outcome.rejects)};
    EventSource source{[&] { return before_batch(pipeline); }};
    LineSink sink{"rows", outcome.rows};
    bool ended = false;
    try {
      pipeline.run(source, sink, {.commit_interval = {}});
      ended = true;
    } catch (const Crash&) {
      ended = false;
    }
    outcome.spread += pipeline.stats().workers.rows_spread;
    outcome.evicted += pipeline.stats().keys_evicted;
    for (int key = 0; ended && key < 900; ++key) {
      const std::string text = std::to_string(key);
      // An expired key may or may not have been freed yet.
      if (!job.ttl) outcome.states.push_back(pipeline.state({&text, 1}).json());
    }
    return ended;
  }

  static void expect_as_one_worker(const Outcome& found) {
    Outcome expected;
    run(job(1), nullptr, expected, [](Pipeline&) { return 1; });
    EXPECT_GT(expected.rows.size(), kRows / 2);
    EXPECT_GT(expected.rejects.size(), 10);
    // Each expiry cuts a batch, so few are worth spreading. Timers run on one worker.
    EXPECT_EQ(found.spread > kRows / 20, !has_timers()) << found.spread;
    expect_same(found.rows, expected.rows);
    expect_same(found.rejects, expected.rejects);
    expect_same(found.states, expected.states);
  }

  static void expect_same(const Lines& found, const Lines& expected) {
    EXPECT_EQ(found.size(), expected.size());
    for (std::size_t i = 0; i < std::min(found.size(), expected.size()); ++i) {
      ASSERT_EQ(found[i], expected[i]) << "line " << i;
    }
  }

  /// Each run has another number of workers, is rescaled at random, and crashes after a while.
  static Outcome run_roughly(std::optional<std::int64_t> limit) {
    const TempFolder folder;
    Dice dice{3};
    Outcome outcome;
    std::size_t crashes = 0;
    for (;; ++crashes) {
      std::int64_t batches = 4 + dice.below(8);
      const auto before_batch = [&](Pipeline& pipeline) {
        if (--batches == 0) throw Crash{};
        if (dice.below(2) == 0) pipeline.rescale(2 + dice.below(7));
        return 1 + dice.below(500);
      };
      if (run(job(1 + dice.below(8), limit), open_store(folder.path()), outcome, before_batch)) {
        break;
      }
    }
    EXPECT_GT(crashes, 3);
    return outcome;
  }
};

TEST_P(OneAnswer, ForAnyNumberOfWorkers) {
  for (const std::int64_t workers : {2, 3, 8}) {
    Outcome outcome;
    run(job(workers), nullptr, outcome, [](Pipeline&) { return 1000; });
    expect_as_one_worker(outcome);
  }
}

TEST_P(OneAnswer, ThroughRescalesAndCrashes) { expect_as_one_worker(run_roughly({})); }

TEST_P(OneAnswer, UnderATinyMemoryLimit) {
  const Outcome outcome = run_roughly(20'000);
  EXPECT_GT(outcome.evicted, 1000);
  expect_as_one_worker(outcome);
}

TEST_P(OneAnswer, WhileAnotherThreadRescalesWithoutPause) {
  Outcome outcome;
  std::atomic<int> rescales = 0;
  std::jthread rescaler;
  std::size_t given = 0;
  run(job(2, 50'000), memory_store(), outcome, [&](Pipeline& pipeline) {
    if (given == 0) {
      rescaler = std::jthread{[&rescales, &pipeline](const std::stop_token& stop) {
        for (Dice dice{5}; !stop.stop_requested(); ++rescales) {
          pipeline.rescale(2 + dice.below(6));
          std::this_thread::sleep_for(100us);
        }
      }};
    }
    for (const int seen = rescales; rescaler.joinable() && rescales == seen;) {
      std::this_thread::yield();
    }
    if (std::exchange(given, given + 400) >= kRows) rescaler = {};
    return 400;
  });
  expect_as_one_worker(outcome);
}

INSTANTIATE_TEST_SUITE_P(Jobs, OneAnswer, ::testing::Values("Maps", "Order", "Expiry", "Timers"),
                         [](const auto& each) { return each.param; });

TEST(Workers, AStateThatIsTooLargeIsNamedAlikeByAnyNumber) {
  const Events events;
  for (const std::int64_t workers : {1, 8}) {
    const std::vector<Stage> stages{{"m", Ema{{.alpha = 0.3}}, {"x"}}};
    Pipeline pipeline{{.key = {"key"}, .max_state_size = 1, .workers = workers, .stages = stages}};
    EXPECT_THAT([&] { pipeline.process(events.part(0, kRows)); },
                throws<InputError>("key \"" + std::to_string(events.keys[0]) + '"'));
  }
}

TEST(Workers, AThrowOnAnyWorkerNamesTheFirstBadRowAndTakesNothing) {
  const Events events;
  const auto first_bad =
      std::ranges::find_if(events.values, [](double x) { return static_cast<int>(x) % 499 == 0; });
  for (const std::int64_t workers : {1, 8}) {
    Pipeline pipeline{{.key = {"key"},
                       .time = "ts",
                       .workers = workers,
                       .stages = {{"m", unruly(false), {"x"}}}}};
    EXPECT_THAT([&] { pipeline.process(events.part(0, kRows)); },
                throws<HandlerError>("row " + std::to_string(first_bad - events.values.begin())));
    EXPECT_EQ(pipeline.stats().keys, 0);
  }
}

}  // namespace
}  // namespace stillwell
