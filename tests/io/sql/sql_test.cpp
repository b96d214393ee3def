#include "stillwell/io/sql.hpp"

#include <future>

#include "stillwell/state/map.hpp"
#include "stillwell/state/reader.hpp"
#include "support.hpp"

namespace stillwell {
namespace {

struct Narrow {
  std::int16_t count = 0;
  float share = 0.1F;
  std::string unused;
  STILLWELL_FIELDS(count, share, unused)
};

struct Wide {
  std::optional<double> share;
  std::int64_t count = 0;
  std::string unused;
  std::vector<int> added{7};
  STILLWELL_FIELDS(share, count, unused, added)
};

struct Spelt {
  static constexpr int kVersion = 2;
  std::string count;
  STILLWELL_FIELDS(count)

  static Spelt upgrade(std::int64_t version, const Value& old) {
    return {old["count"].json() + " in " + std::to_string(version)};
  }
};

template <class State>
Job counting() {
  const auto count = [](State& state, Row& /*row*/) {
    if constexpr (!std::same_as<State, Spelt>) ++state.count;
    return 0.0;
  };
  return {.key = {"k"}, .stages = {{"seen", stateful_map<State>(count)}}};
}

void feed(Pipeline& pipeline) {
  const std::vector<std::string_view> keys{"a", "b"};
  pipeline.process(Batch{}.add("k", keys));
}

TEST(Sql, EditsAStoreThatNoPipelineHas) {
  const auto store = memory_store();
  std::optional<Pipeline> pipeline{std::in_place, counting<Narrow>(), store};
  feed(*pipeline);
  EXPECT_THAT([&] { sql(*store, "DELETE FROM seen"); }, throws<StoreError>("in use"));
  pipeline.reset();
  EXPECT_THAT([&] { sql(*store, "UPDATE seen SET count = 40000"); },
              throws<InputError>("to 32767"));
  const SqlResult edit = sql(*store, "UPDATE seen SET count = ? WHERE k = ?", {{9, "b"}});
  EXPECT_EQ(edit.changed, 1);
  EXPECT_EQ(edit.commit, store->snapshot()->commit());
  EXPECT_THAT(sql(*store, "SELECT count FROM seen ORDER BY k").table.cells,
              ::testing::ElementsAre(1, 9));
  EXPECT_EQ(StateReader{store->snapshot()}.history(std::vector<std::string>{"b"}).as_list().size(),
            2);
}

TEST(Sql, EditsFromAnotherThreadAndRowsAreEachCountedOnce) {
  constexpr int kEdits = 10;
  const TempFolder folder;
  Pipeline pipeline{counting<Wide>(), open_store(folder.path())};
  feed(pipeline);
  auto editor = std::async(std::launch::async, [&] {
    for (int i = 0; i < kEdits; ++i) sql(folder.path(), "UPDATE seen SET count = count + 1000000");
  });
  int rows = 1;
  for (; editor.wait_for(Duration{}) != std::future_status::ready; ++rows) feed(pipeline);
  editor.get();
  EXPECT_THAT(sql(pipeline, "SELECT count FROM seen").table.cells,
              ::testing::Each(rows + (kEdits * 1'000'000)));
}

TEST(ChangedJob, AStructGainsAndWidensFieldsAndIsThenUpgraded) {
  const auto store = memory_store();
  const auto run = [&](Job job) {
    Pipeline pipeline{std::move(job), store};
    feed(pipeline);
    return pipeline.state(std::vector<std::string>{"a"})["seen"];
  };
  run(counting<Narrow>());
  EXPECT_EQ(run(counting<Wide>()), Value::object({{"share", static_cast<double>(0.1F)},
                                                  {"count", 2},
                                                  {"unused", ""},
                                                  {"added", Value::list({7})}}));
  EXPECT_THAT([&] { run(counting<Narrow>()); }, throws<UsageError>("upgrade function"));
  EXPECT_EQ(run(counting<Spelt>())["count"], "2 in 1");
}

}  // namespace
}  // namespace stillwell
