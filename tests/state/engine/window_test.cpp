#include "stillwell/state/window.hpp"

#include <array>
#include <fstream>
#include <sstream>

#include "stillwell/core/erase.hpp"
#include "stillwell/io/files.hpp"
#include "stillwell/operators/count.hpp"
#include "stillwell/operators/sum.hpp"
#include "stillwell/state/lookup.hpp"
#include "stillwell/state/pipeline.hpp"
#include "support.hpp"

namespace stillwell {
namespace {

using namespace std::chrono_literals;
using ::testing::IsEmpty;
using ::testing::UnorderedElementsAreArray;

/// A pipeline that takes and returns rows of integers. Times are in seconds.
class IntegerJob {
 public:
  using Rows = std::vector<std::vector<std::int64_t>>;
  static constexpr std::int64_t kNull = -999;

  /// `shown` are the columns to return.
  IntegerJob(std::vector<Stage> stages, std::vector<std::string> shown)
      : job_{.key = {"key"}, .time = "t", .time_unit = 1s, .stages = std::move(stages)},
        shown_(std::move(shown)) {
    restart();
  }

  /// Each row has a key, a site, a time and x.
  Rows process(const Rows& rows, bool final = false) {
    constexpr std::array kNames{"key", "site", "t", "x"};
    Rows columns(kNames.size());
    Batch batch;
    for (std::size_t i = 0; i < kNames.size(); ++i) {
      for (const auto& row : rows) columns[i].push_back(row[i]);
      batch.add(kNames.at(i), columns[i]);
    }
    return show(pipeline_->process(batch, {.final = final}), batch);
  }
  Rows advance(Duration time) { return show(pipeline_->advance(Time{time}), {}); }
  Rows drain() { return show(pipeline_->drain(), {}); }

  void restart() {
    pipeline_.reset();
    pipeline_ = std::make_unique<Pipeline>(job_, store_);
  }

 private:
  static std::int64_t integer_of(const Cell& cell) {
    if (const Time* const time = std::get_if<Time>(&cell)) return time->time_since_epoch() / 1s;
    if (const bool* const flag = std::get_if<bool>(&cell)) return *flag ? 1 : 0;
    const double number = number_of(cell).value_or(kMissing);
    return is_missing(number) ? kNull : static_cast<std::int64_t>(number);
  }

  [[nodiscard]] Rows show(const Results& results, const Batch& batch) const {
    Rows rows(results.size());
    for (std::size_t row = 0; row < rows.size(); ++row) {
      for (const std::string& name : shown_) {
        rows[row].push_back(integer_of(results.cell(row, name, batch)));
      }
    }
    return rows;
  }

  Job job_;
  std::vector<std::string> shown_;
  std::shared_ptr<Store> store_ = memory_store();
  std::unique_ptr<Pipeline> pipeline_;
};

using IntegerRows = IntegerJob::Rows;

Stage bar_stage(Window shape) {
  shape.aggregate.push_back({"total", Sum{}, {"x"}});
  return {"bar", window(std::move(shape))};
}

/// The start, end and total of each window of `rows`.
IntegerRows bars_of(Window shape, const IntegerRows& rows) {
  IntegerJob job{{bar_stage(std::move(shape))}, {"bar_start", "bar_end", "bar_total"}};
  return job.process(rows, true);
}

TEST(Windows, CloseByTheKeysOwnRowsByTheClockOrAtADrain) {
  IntegerJob job{{bar_stage({.every = "10s"})}, {"key", "t", "bar_end", "bar_late", "bar_total"}};
  EXPECT_THAT(job.process({{1, 0, 1, 5}, {2, 0, 2, 7}, {1, 0, 9, 3}}), IsEmpty());
  EXPECT_EQ(job.process({{1, 0, 10, 4}}), (IntegerRows{{1, 0, 10, 0, 8}}));
  job.restart();
  EXPECT_EQ(job.advance(15s), (IntegerRows{{2, 0, 10, 0, 7}}));
  // This row is in order for its key, but the clock has closed its window.
  EXPECT_THAT(job.process({{2, 0, 8, 1}}), IsEmpty());
  EXPECT_THAT(job.drain(),
              UnorderedElementsAreArray(IntegerRows{{1, 10, 20, 0, 4}, {2, 0, 10, 1, 1}}));
}

TEST(Windows, HoppingOnesShareRows) {
  EXPECT_EQ(bars_of({.every = "10s", .size = "20s"}, {{1, 0, 5, 1}, {1, 0, 15, 2}}),
            (IntegerRows{{-10, 10, 1}, {0, 20, 3}, {10, 30, 2}}));
}

TEST(Windows, OnlyALongerGapEndsASession) {
  EXPECT_EQ(bars_of({.gap = 5s}, {{1, 0, 0, 1}, {1, 0, 5, 2}, {1, 0, 11, 4}}),
            (IntegerRows{{0, 10, 3}, {11, 16, 4}}));
}

TEST(Windows, ARunEndsAtTheFirstRowWhereItsConditionIsFalse) {
  EXPECT_EQ(bars_of({.during = "x > 1"}, {{1, 0, 0, 1}, {1, 0, 1, 2}, {1, 0, 2, 3}, {1, 0, 4, 1}}),
            (IntegerRows{{1, 4, 5}}));
}

TEST(Windows, LaterStagesHaveTheWindowsKey) {
  Stage bar = bar_stage({.every = "10s"});
  bar.by = std::vector<std::string>{"site"};
  IntegerJob job{{bar, {"so_far", Sum{}, {"bar_total"}}}, {"site", "t", "bar_total", "so_far"}};
  EXPECT_THAT(job.process({{1, 7, 1, 1}, {2, 7, 2, 2}, {3, 8, 3, 4}, {1, 7, 12, 8}}, true),
              UnorderedElementsAreArray(IntegerRows{{7, 0, 3, 3}, {8, 0, 4, 4}, {7, 10, 8, 11}}));
}

TEST(Windows, WhatCannotWorkIsRefusedBeforeAnyRow) {
  EXPECT_THAT([] { (void)window({}); }, throws<UsageError>("give every, gap or during"));
  const Window sparse{.every = "1m", .size = "30s"};
  EXPECT_THAT([&] { (void)window(sparse); }, throws<UsageError>("size is less than every"));
  const Job job{.time = "t", .stages = {bar_stage({.every = "1m"}), {"more", Sum{}, {"x"}}}};
  EXPECT_THAT([&] { (void)Pipeline{job}; }, throws<UsageError>("after a window"));
}

TEST(Silence, RaisesOneAlarmAcrossARestartAndNoneAtADrain) {
  IntegerJob job{{{"quiet", silence(10s)}},
                 {"key", "t", "quiet_alarm", "quiet_resumed", "quiet_gap"}};
  EXPECT_EQ(job.process({{1, 0, 0, 0}, {2, 0, 0, 0}}).size(), 2U);
  EXPECT_THAT(job.drain(), IsEmpty());
  job.restart();
  EXPECT_THAT(job.advance(10s), IsEmpty());
  EXPECT_EQ(job.process({{2, 0, 10, 0}}), (IntegerRows{{2, 10, 0, 0, 10}}));
  EXPECT_EQ(job.advance(11s), (IntegerRows{{1, 10, 1, 0, 10}}));
  EXPECT_THAT(job.advance(19s), IsEmpty());
  EXPECT_EQ(job.process({{1, 0, 19, 0}}), (IntegerRows{{1, 19, 0, 1, 19}}));
}

TEST(Lookup, GivesEachSitesLimitToALaterStagesCondition) {
  Table limits{{"site", "top"}, {}};
  limits.columns.emplace_back(std::vector<Cell>{std::int64_t{7}, std::int64_t{8}});
  limits.columns.emplace_back(std::vector<Cell>{2.0, 5.0});
  const std::vector<std::string> site{"site"};
  IntegerJob job{{{.name = "limit", .op = lookup(std::move(limits)), .by = site},
                  {.name = "over", .op = Count{}, .by = site, .when = "x > limit_top"}},
                 {"limit_top", "over"}};
  constexpr std::int64_t kNull = IntegerJob::kNull;
  EXPECT_EQ(job.process({{1, 7, 0, 3}, {2, 8, 1, 3}, {3, 7, 2, 4}, {4, 9, 3, 9}}),
            (IntegerRows{{2, 1}, {5, kNull}, {2, 2}, {kNull, kNull}}));
}

TEST(Destinations, EachHasItsOwnRowsAndColumns) {
  const TempFolder folder;
  std::ofstream{folder.path() + "/in.csv"} << "key,x\na,1\nb,5\na,2\n";
  Pipeline pipeline{
      Job{.key = {"key"},
          .stages = {{"total", Sum{}, {"x"}}},
          .destinations = {{.where = "total > 2", .columns = {"x", "key"}}, {.columns = {"key"}}}}};
  const auto source = file_source(folder.path() + "/in.csv");
  const auto some = file_sink(folder.path() + "/some.csv");
  const auto all = file_sink(folder.path() + "/all.csv");
  const std::array sinks{some.get(), all.get()};
  EXPECT_THAT([&] { pipeline.run(*source, std::span{sinks}.first(1)); },
              throws<UsageError>("the job has 2 destinations"));
  pipeline.run(*source, sinks);

  std::ostringstream written;
  for (const char* name : {"/some.csv", "/all.csv"}) {
    written << std::ifstream{folder.path() + name}.rdbuf();
  }
  EXPECT_EQ(written.str(), "x,key\n5,b\n2,a\nkey\na\nb\na\n");
}

}  // namespace
}  // namespace stillwell
