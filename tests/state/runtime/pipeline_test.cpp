#include "stillwell/state/pipeline.hpp"

#include <mutex>

#include "stillwell/operators/ema.hpp"
#include "stillwell/operators/mean.hpp"
#include "stillwell/state/reader.hpp"
#include "support.hpp"

namespace stillwell {
namespace {

using ::testing::ElementsAre;

Job mean_job() { return {.key = {"key"}, .stages = {{"mean", Mean{}, {"x"}}}}; }

std::vector<double> process(Pipeline& pipeline, const std::vector<std::string_view>& keys,
                            const std::vector<double>& values, const Offsets& offsets = {}) {
  Batch batch;
  const Results results = pipeline.process(batch.add("key", keys).add("x", values), {offsets});
  const auto cells = results.numbers("mean");
  return {cells.begin(), cells.end()};
}

/// The numbers 1 to `rows`, one to a batch, all with one key.
class Counting final : public Source {
 public:
  explicit Counting(std::int64_t rows) : last_(rows) {}

  [[nodiscard]] std::string name() const override { return "counting"; }
  std::vector<std::string> open(const Positions& positions,
                                const SourceContext& /*context*/) override {
    if (positions.all().contains("count:")) number_ = positions.all().at("count:").as_integer();
    rows_.cells.add("key", std::span{&key_, 1}).add("x", std::span{&number_, 1});
    return rows_.cells.names();
  }
  const Rows* read() override { return ++number_ > last_ ? nullptr : &rows_; }
  void mark(std::size_t rows, Positions& positions) override {
    positions.set("count:", number_ - 1 + static_cast<std::int64_t>(rows));
  }

 private:
  std::int64_t last_;
  std::int64_t key_ = 7;
  std::int64_t number_ = 0;
  Rows rows_;
};

/// Keeps what was written apart from what was synced, as a disk does.
class Disk final : public Sink {
 public:
  [[nodiscard]] std::string name() const override { return "disk"; }
  bool open(const Positions& positions, const Layout& /*layout*/) override {
    const auto found = positions.all().find("disk:");
    length_ =
        found == positions.all().end() ? 0 : static_cast<std::size_t>(found->second.as_integer());
    return true;
  }
  void start() override {
    ASSERT_GE(written.size(), length_) << "the store is ahead of the sink";
    written.resize(length_);
  }
  void write(const Output& output) override {
    const std::scoped_lock lock{mutex_};
    written.push_back(std::get<double>(output.added[0].cell(0)));
    ++length_;
  }
  void mark(Positions& positions, bool /*last*/) override { positions.set("disk:", length_); }
  void sync() override {
    const std::scoped_lock lock{mutex_};
    synced_ = written;
  }

  void lose_power() { written = synced_; }

  std::vector<double> written;

 private:
  std::mutex mutex_;
  std::vector<double> synced_;
  std::size_t length_ = 0;
};

/// Fails at one commit, before or after applying it.
class Failing final : public Store {
 public:
  Failing(Store& store, int commit, bool applied)
      : store_(&store), left_(commit), applied_(applied) {}

  void commit(std::span<const detail::Changes> changes) override {
    if (--left_ != 0 || applied_) store_->commit(changes);
    if (left_ == 0) throw StoreError("the disk is gone");
  }
  [[nodiscard]] std::unique_ptr<Snapshot> snapshot() const override { return store_->snapshot(); }
  void prepare(const detail::Retention& retention, const detail::Operators& operators) override {
    store_->prepare(retention, operators);
  }
  [[nodiscard]] std::string name() const override { return "failing"; }

 private:
  Store* store_;
  int left_;
  bool applied_;
};

TEST(Pipeline, GoesOnFromItsStoreWithItsOffsets) {
  const auto store = memory_store();
  {
    Pipeline first{mean_job(), store};
    EXPECT_THAT(process(first, {"a", "b", "a"}, {1, 10, 3}, {{"orders", 3}}),
                ElementsAre(1, 10, 2));
    EXPECT_THAT([&] { (Pipeline{mean_job(), store}); }, throws<StoreError>("in use"));
  }
  Pipeline second{mean_job(), store};
  EXPECT_EQ(second.offsets(), (Offsets{{"orders", 3}}));
  EXPECT_THAT(process(second, {"b", "a"}, {20, 5}), ElementsAre(15, 3));
  EXPECT_EQ(second.stats().rows_before, 3);
}

TEST(Pipeline, ABadRowLeavesTheWholeFrameUntaken) {
  Pipeline pipeline{mean_job(), memory_store()};
  std::vector<std::string_view> keys(5000, "a");
  keys[4321] = "";
  EXPECT_THAT([&] { process(pipeline, keys, std::vector<double>(5000, 9), {{"orders", 1}}); },
              throws<InputError>(R"(row 4321: column "key")"));
  EXPECT_TRUE(pipeline.offsets().empty());
  EXPECT_THAT(process(pipeline, {"a"}, {1}), ElementsAre(1));
}

TEST(Pipeline, AnotherJobIsRefusedWithTheDifference) {
  const auto store = memory_store();
  const auto job = [](double alpha) {
    return Job{.key = {"key"}, .stages = {{"mean", Ema{{.alpha = alpha}}, {"x"}}}};
  };
  {
    Pipeline first{job(0.1), store};
    process(first, {"a"}, {1});
  }
  EXPECT_THAT([&] { (Pipeline{job(0.2), store}); },
              throws<UsageError>("stages.mean.operator.alpha: 0.1 -> 0.2"));
  EXPECT_NO_THROW((Pipeline{job(0.1), store}));
}

TEST(Pipeline, PowerLostAtAnyCommitCostsNoRowAndRepeatsNone) {
  constexpr std::int64_t kRows = 3000;
  std::vector<double> expected;
  for (std::int64_t n = 1; n <= kRows; ++n) expected.push_back(static_cast<double>(n + 1) / 2);

  // The first commit claims the sink, the second is in the background, and a third always follows.
  for (int attempt = 0; attempt < 6; ++attempt) {
    const auto store = memory_store();
    Disk disk;
    {
      Pipeline dying{mean_job(),
                     std::make_shared<Failing>(*store, 1 + (attempt / 2), attempt % 2 == 0)};
      Counting source{kRows};
      EXPECT_THAT([&] { dying.run(source, disk, {.commit_interval = {}}); },
                  throws<StoreError>("gone"));
      EXPECT_THAT([&] { process(dying, {"a"}, {1}); }, throws<StoreError>("open a new one"));
    }
    disk.lose_power();
    Counting source{kRows};
    Pipeline{mean_job(), store}.run(source, disk);
    EXPECT_EQ(disk.written, expected) << "attempt " << attempt;
  }
}

TEST(StateReader, ReadsStatesWithoutTheirOperators) {
  const auto store = memory_store();
  Pipeline pipeline{mean_job(), store};
  process(pipeline, {"a", "a"}, {1, 2});
  const std::vector<std::string> key{"a"};
  EXPECT_EQ(StateReader{store->snapshot()}.get(key).json(),
            R"({"mean": {"count": 2, "sum": 3.0, "correction": 0.0}})");
  EXPECT_EQ(StateReader(store->snapshot(), &builtin_catalogue()).get(key)["mean"]["mean"],
            Value{1.5});
}

}  // namespace
}  // namespace stillwell
