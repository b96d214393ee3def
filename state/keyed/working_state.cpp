#include "state/keyed/working_state.hpp"

#include <fmt/format.h>

#include "state/format/layout.hpp"

namespace stillwell::detail {

KeyCounts stored_counts(const Value& progress) {
  const auto count = [&](const char* name) {
    return static_cast<std::uint64_t>(progress[name].as_integer());
  };
  return {count("keys"), count("held"), count("timers")};
}

Value WorkingState::describe_progress() const {
  const auto value_of = [](Time time) { return time == kNoTime ? Value{} : Value{time}; };
  const auto [unit, is_epoch] = time_scale;
  const KeyCounts now = counts();
  Value all = Value::object({{"rows", progress.sequence},
                             {"keys", now.keys},
                             {"held", now.held},
                             {"timers", now.timers},
                             {"pending", outbox.rows()},
                             {"time_unit", unit ? time_unit_name(*unit) : Value{}},
                             {"clock", value_of(progress.clock.now)},
                             {"last_time", value_of(progress.clock.last_row)}});
  if (unit && is_epoch != progress.clock.is_in_this_century()) all.set("is_epoch", is_epoch);
  if (follows_clock_) all.set("clock_state", progress.clock.evidence());
  if (!deadline_rules.empty()) all.set("deadlines", deadline_rules);
  if (owned) {
    all.set("split_at", split_at);
    all.set("skipped", skipped_before + progress.counters.rows_skipped);
  }
  return all;
}

void WorkingState::load_progress(const Value& stored, std::string_view store) {
  const auto time = [&](const char* name) {
    return stored[name].is<Time>() ? std::get<Time>(stored[name].variant()) : kNoTime;
  };
  progress.sequence = static_cast<std::uint64_t>(stored["rows"].as_integer());
  progress.clock.now = time("clock");
  progress.clock.last_row = time("last_time");
  if (!stored["deadlines"].is_null()) deadline_rules = stored["deadlines"].as_string();
  if (!stored["time_unit"].is_null()) {
    const Duration unit = parse_time_unit(stored["time_unit"].as_string());
    if (const Duration wanted = time_scale.unit.value_or(unit); wanted != unit) {
      throw UsageError(fmt::format("{} has read its times in {}, so time_unit cannot be {}", store,
                                   time_unit_name(unit), time_unit_name(wanted)));
    }
    time_scale.unit = unit;
  }
  const Value& is_epoch = stored["is_epoch"];
  time_scale.is_epoch = time_scale.unit && (is_epoch.is_null() ? progress.clock.is_in_this_century()
                                                               : is_epoch.as_bool());
  if (!stored["clock_state"].is_null()) {
    progress.clock.restore(stored["clock_state"]);
  } else if (follows_clock_ && !has_ttl_) {
    progress.clock.now = kNoTime;  // Nothing depended on it, so two wrong dates could have set it.
  }
}

void WorkingState::load(const Snapshot& snapshot, const Value& stored, const std::string& store) {
  const auto count = [&](const char* name) {
    return static_cast<std::uint64_t>(stored[name].as_integer());
  };
  positions = Positions{read_positions(snapshot)};
  schemas.load(snapshot);
  load_progress(stored, store);
  if (const Value shards = read_meta(snapshot, kOwnedEntry); !shards.is_null()) {
    owned = parse_shards(shards.as_string());
    split_at = count("split_at");
    skipped_before = count("skipped");
  }
  cold.start(stored_counts(stored));
  lookups.load(snapshot, positions);
  outbox.load(snapshot);
  ids.load(snapshot);
  rejects.load(snapshot);
}

}  // namespace stillwell::detail
