#include <algorithm>
#include <map>

#include "support.hpp"
// RapidCheck's header needs GoogleTest's before it.
#include <rapidcheck/gtest.h>

#include "stillwell/state/map.hpp"
#include "stillwell/state/pipeline.hpp"

namespace stillwell {
namespace {

struct Trail {
  std::string ids;
  STILLWELL_FIELDS(ids)
};

struct Event {
  std::int64_t key;
  std::int64_t time;
  std::int64_t arrival;
  std::int64_t id = 0;
};

// The result of a row is the ids of all its key's rows so far, so any change of order shows.
RC_GTEST_PROP(Order, AShuffleWithinMaxDelayGivesTheResultsOfTheSortedRows, ()) {
  const std::int64_t delay = *rc::gen::inRange(0, 30);
  std::vector<Event> events(*rc::gen::inRange<std::size_t>(0, 200));
  for (Event& event : events) {
    const std::int64_t time = *rc::gen::inRange(0, 150);
    event = {*rc::gen::inRange(0, 4), time, time + *rc::gen::inRange<std::int64_t>(0, delay + 1)};
  }
  std::ranges::sort(events, {}, &Event::arrival);
  for (std::int64_t id = 0; Event& event : events) event.id = id++;

  const AnyOperator trail = stateful_map<Trail>(
      [](Trail& state, const Row& row) { return state.ids += row.text("id") + ' '; });
  const Job job{.key = {"key"},
                .time = "time",
                .time_unit = Duration{1},
                .max_delay = Duration{delay},
                .stages = {{"trail", trail, {}}}};
  const auto store = memory_store();
  auto pipeline = std::make_unique<Pipeline>(job, store);
  std::map<std::int64_t, std::vector<std::string>> found;
  std::size_t out = 0;
  const auto note = [&](const Results& results, const Batch& batch) {
    for (std::size_t row = 0; row < results.size(); ++row, ++out) {
      found[std::get<std::int64_t>(results.cell(row, "key", batch))].emplace_back(
          results.texts("trail")[row]);
    }
  };
  for (std::size_t in = 0; in < events.size();) {
    std::vector<std::int64_t> keys;
    std::vector<std::int64_t> times;
    std::vector<std::int64_t> ids;
    for (int n = *rc::gen::inRange(1, 40); n > 0 && in < events.size(); --n, ++in) {
      keys.push_back(events[in].key);
      times.push_back(events[in].time);
      ids.push_back(events[in].id);
    }
    Batch batch;
    note(pipeline->process(batch.add("key", keys).add("time", times).add("id", ids)), batch);
    if (*rc::gen::arbitrary<bool>()) {
      pipeline.reset();
      pipeline = std::make_unique<Pipeline>(job, store);
    }
    RC_ASSERT(in == out + pipeline->stats().rows_held);
  }
  note(pipeline->drain(), {});

  std::ranges::sort(events, {}, [](const Event& event) { return std::pair{event.time, event.id}; });
  std::map<std::int64_t, std::vector<std::string>> expected;
  for (const Event& event : events) {
    std::vector<std::string>& trails = expected[event.key];
    trails.push_back((trails.empty() ? "" : trails.back()) + std::to_string(event.id) + ' ');
  }
  RC_ASSERT(found == expected);
}

}  // namespace
}  // namespace stillwell
