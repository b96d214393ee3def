#include "stillwell/state/map.hpp"

#include <deque>
#include <map>

#include "stillwell/core/stream.hpp"
#include "stillwell/operators/mean.hpp"
#include "stillwell/operators/rolling_mean.hpp"
#include "stillwell/state/inlet.hpp"
#include "stillwell/state/reader.hpp"
#include "support.hpp"

namespace stillwell {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

struct Message {
  std::string key;
  Time ts;
  double x = 0;
  std::string note{};
  STILLWELL_FIELDS(key, ts, x, note)
};

struct Value1 {
  std::string key;
  Time ts;
  double out = 0;
  STILLWELL_FIELDS(key, ts, out)
};

struct Total {
  double sum = 0;
  STILLWELL_FIELDS(sum)
};

Job job_of(std::vector<Stage> stages) {
  return {.key = {"key"}, .time = "ts", .stages = std::move(stages)};
}

std::vector<double> outs(std::span<const Value1> rows) {
  std::vector<double> values;
  for (const Value1& row : rows) values.push_back(row.out);
  return values;
}

Value stored(const Store& store, const std::string& key) {
  return StateReader{store.snapshot()}.get({&key, 1});
}

enum class Mood : std::uint8_t { Calm, Wild };

struct Everything {
  std::optional<Message> previous;
  std::deque<float> recent;
  std::map<std::string, int> counts;
  std::map<int, bool> seen;
  std::array<std::uint16_t, 2> pair{};
  Duration gap{};
  Mood mood = Mood::Calm;
  STILLWELL_FIELDS(previous, recent, counts, seen, pair, gap, mood)
};

TEST(StatefulMap, AnyStructIsStoredAsTypedFieldsAndComesBack) {
  const AnyOperator remember = stateful_map<Everything>([](Everything& state, const Row& row) {
    const auto message = row.as<Message>();
    const double before = state.previous ? state.previous->x : kMissing;
    if (state.previous) state.gap = message.ts - state.previous->ts;
    state.previous = message;
    state.recent.push_back(static_cast<float>(message.x));
    ++state.counts[row.text("note")];
    state.seen[static_cast<int>(message.x)] = true;
    ++state.pair[1];
    state.mood = Mood::Wild;
    return message.x - before;
  });
  const auto store = memory_store();
  for (const int n : {1, 4}) {
    Pipeline pipeline{job_of({{"out", remember, {}}}), store};
    Inlet<Message, Value1> inlet{pipeline};
    const double delta = inlet.push({"a", Time{n * 1s}, n * 1.5, "hi"})[0].out;
    EXPECT_TRUE(n == 1 ? is_missing(delta) : delta == 4.5);
    pipeline.commit();
  }
  EXPECT_EQ(stored(*store, "a")["out"].json(),
            R"({"previous": {"key": "a", "ts": "1970-01-01T00:00:04Z", "x": 6.0, "note": "hi"}, )"
            R"("recent": [1.5, 6.0], "counts": {"hi": 2}, "seen": [[1, true], [6, true]], )"
            R"("pair": [0, 2], "gap": "3s", "mood": 1})");
}

struct Word {
  std::string text;
  std::optional<int> place;
  STILLWELL_FIELDS(text, place)
};

TEST(StatefulMap, EmitsAnyNumberOfRowsForLaterStages) {
  const AnyOperator split = stateful_map<Total>([](Total&, const Row& row) {
    std::vector<Word> words;
    while (static_cast<double>(words.size()) < row[0]) {
      const auto i = static_cast<int>(words.size());
      words.push_back({row.key()[0] + std::to_string(i), i > 0 ? std::optional{i} : std::nullopt});
    }
    return words;
  });
  Pipeline pipeline{
      {.key = {"key"}, .stages = {{"w", split, {"x"}}, {"mean", Mean{}, {"w_place"}}}}};
  const std::vector<std::string_view> keys{"a", "b", "a"};
  const std::vector<double> counts{3, 0, 2};
  Batch batch;
  const Results results = pipeline.process(batch.add("key", keys).add("x", counts));
  EXPECT_THAT(results.texts("w_text"), ElementsAre("a0", "a1", "a2", "a0", "a1"));
  EXPECT_THAT(results.rows, ElementsAre(0, 0, 0, 2, 2));
  EXPECT_EQ(results.cell(0, "w_place", batch), Cell{});
  EXPECT_EQ(results.cell(4, "x", batch), Cell{2.0});
  EXPECT_EQ(results.numbers("mean")[4], 4.0 / 3);
  EXPECT_THAT([&] { (Pipeline{{.stages = {{"w", split, {"x"}}, {"mean", Mean{}, {"w_text"}}}}}); },
              throws<UsageError>("holds text"));
  EXPECT_THAT([&] { (void)AnyOperator::chain({split, Mean{}}); }, throws<UsageError>("of its own"));
}

/// Sums a key's rows until it has been quiet for ten seconds.
AnyOperator sessions() {
  return stateful_map<Total>(
      [](Total& total, Row& row) -> std::optional<double> {
        total.sum += row[0];
        row.cancel_timers();
        row.set_timer(row.time() + 10s);
        return std::nullopt;
      },
      [](Total& total, Row& row) {
        row.clear_state();
        return total.sum;
      });
}

TEST(StatefulMap, TimersAreInTheCommitAndAClearedKeyIsFreed) {
  const auto store = memory_store();
  const Job job = job_of({{"out", sessions(), {"x"}}});
  {
    Pipeline pipeline{job, store};
    Inlet<Message, Value1> inlet{pipeline};
    for (const Message& message : {Message{"a", Time{0s}, 1}, Message{"b", Time{1s}, 5},
                                   Message{"a", Time{9s}, 2}, Message{"c", Time{99s}, 7}}) {
      EXPECT_THAT(inlet.push(message), IsEmpty());
    }
    pipeline.commit();
  }
  Pipeline pipeline{job, store};
  Inlet<Message, Value1> inlet{pipeline};
  const auto closed = inlet.push({"a", Time{19s}, 40});
  ASSERT_THAT(outs(closed), ElementsAre(3, 5));  // Two keys have now passed b's timer.
  EXPECT_EQ(closed[0].key, "a");
  EXPECT_EQ(closed[0].ts, Time{19s});
  EXPECT_THAT(outs(inlet.drain()), ElementsAre(40, 7));
  pipeline.commit();
  EXPECT_EQ(pipeline.stats().keys, 0);
  EXPECT_TRUE(stored(*store, "a").is_null());
}

struct Long {
  std::vector<double> values = std::vector<double>(1000);
  STILLWELL_FIELDS(values)
};

TEST(StatefulMap, AThrowLeavesNoTraceEvenWhereTheStateIsTooLargeToCopyForEachRow) {
  int calls = 0;
  const AnyOperator fussy = stateful_map<Long>([&calls](Long& state, const Row& row) {
    ++calls;
    state.values.push_back(row.number("mean"));
    if (row[0] < 0) throw std::domain_error("below zero");
    return static_cast<double>(state.values.size() - 1000);
  });
  Pipeline pipeline{job_of({{"mean", Mean{}, {"x"}}, {"out", fussy, {"x"}}})};
  Inlet<Message, Value1> inlet{pipeline};
  for (const char* key : {"a", "b", "a", "a", "b"}) inlet.push({key, Time{0s}, 2});
  EXPECT_EQ(calls, 5);
  for (const char* key : {"a", "new"}) {
    try {
      inlet.push({key, Time{0s}, -50});
      FAIL();
    } catch (const HandlerError& error) {
      EXPECT_THAT(error.what(), ::testing::HasSubstr(std::string{key} + "\": below zero"));
      EXPECT_THROW(std::rethrow_exception(error.cause()), std::domain_error);
    }
  }
  EXPECT_EQ(calls, 5 + 2 + 2) << "only the key that threw has its rows since its copy taken again";
  EXPECT_THAT(outs(inlet.push({"a", Time{0s}, 2})), ElementsAre(4));
  EXPECT_EQ(pipeline.state(std::vector<std::string>{"a"})["mean"]["mean"], Value{2.0});
  EXPECT_EQ(pipeline.stats().keys, 2);
  EXPECT_EQ(pipeline.stats().rows_in, 6);
}

TEST(Inlet, CommitsOnlyWhenAskedAndGivesHeldMessagesBackWhole) {
  const auto store = memory_store();
  const Job job = job_of({{"out", RollingMean{{.window = 3, .center = true}}, {"x"}}});
  {
    Pipeline pipeline{job, store};
    Inlet<Message, Message> inlet{pipeline};
    inlet.push({"a", Time{1s}, 1, "first"}, {{"feed", 1}});
    pipeline.commit();
    inlet.push({"a", Time{2s}, 2, "never committed"});
    inlet.release_idle();
    inlet.drain();
  }
  Pipeline pipeline{job, store};
  EXPECT_EQ(pipeline.offsets(), (Offsets{{"feed", 1}}));
  Inlet<Message, Message> inlet{pipeline};
  EXPECT_EQ(inlet.push({"a", Time{3s}, 3, "second"})[0].note, "first");
  EXPECT_EQ(inlet.drain()[0].note, "second");
  EXPECT_THAT([&] { (Inlet<Message, Word>{pipeline}); }, throws<UsageError>("unknown column"));
}

TEST(Stream, SaysInItsTypeThatItLooksAhead) {
  EXPECT_THAT([] { (Stream{RollingMean{{.window = 3, .center = true}}}); },
              throws<UsageError>("Centered<RollingMean>"));
  Stream stream{Centered<RollingMean>{{.window = 3, .min_periods = 1}} | Mean{}};
  EXPECT_THAT(stream.update(2), IsEmpty());
  EXPECT_THAT(stream.update(4), ElementsAre(3));
  EXPECT_THAT(stream.update_many(std::vector<double>{9}, {}, true), ElementsAre(4, 14.5 / 3));
}

}  // namespace
}  // namespace stillwell
