#include "state/format/stored_tables.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "state/kinds/stage_kinds.hpp"
#include "state/kinds/text_values.hpp"
#include "state/kinds/window_states.hpp"
#include "stillwell/core/key_index.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail {
namespace {

/// A job extends some operators to texts, which only their stored schema shows.
AnyOperator fit_to_schema(const AnyOperator& op, const Value& schema,
                          ColumnRole role = ColumnRole::Unknown) {
  const Signature& signature = op.signature();
  if (signature.schema == schema) return op;
  if (signature.text_use != TextUse::None) return with_texts(op, role);
  if (signature.emit_mode != EmitMode::Window || schema["open"].as_list().empty()) return op;
  const Value& pane = schema["open"].as_list().front();
  WindowDefinition definition = window_of(op);
  for (Stage& aggregate : definition.aggregate) {
    const bool has_texts = pane["results"][aggregate.name].is<Value::Object>();
    aggregate.op = fit_to_schema(aggregate.op, pane["states"][aggregate.name],
                                 has_texts ? ColumnRole::Unknown : ColumnRole::Number);
  }
  return make_window(std::move(definition));
}

}  // namespace

bool describes_map(const Value& stage) { return stage["operator"]["op"] == Value{"stateful_map"}; }
bool describes_window(const Value& stage) { return stage["operator"]["op"] == Value{"window"}; }
bool describes_lookup(const Value& stage) { return stage["operator"]["op"] == Value{"lookup"}; }

bool derives_timers(const Value& stage) {
  return describes_window(stage) || stage["operator"]["op"] == Value{"silence"} ||
         stage["forgets"] == Value{true};
}

bool stores_deadlines(const Value& job) {
  return std::ranges::any_of(job["stages"].as_object(), [](const Member& stage) {
    return stores_timers(stage.value) || !stage.value["by"].is_null();
  });
}

std::string reason_against_split(const Value& job) {
  for (const auto& [name, stage] : job["stages"].as_object()) {
    if (stage["by"].is_null()) continue;
    return fmt::format("stage {} has its own key, by = {}, which rows of every shard may share",
                       quote(name), stage["by"].json());
  }
  return {};
}

bool StoredTable::accepts(const KeySpace& space) const {
  if (table == kKeyTimesTable || table == kDeadlinesTable) return true;
  return has_own_keys ? space.stage == stage : space.stage.empty();
}

std::string StoredTable::label() const {
  if (table == kDeadlinesTable) return "the deadlines";
  if (stage.empty()) return kind == Kind::Times ? "the times" : "the held rows";
  return (is_buffer() ? "what waits in stage " : "stage ") + quote(stage);
}

std::vector<StoredTable> stored_tables(const Value& job) {
  using enum StoredTable::Kind;
  if (job["shards"] != Value{kShards}) {
    throw UsageError(fmt::format("expected {} shards, found {}", kShards, job["shards"].json()));
  }
  const Value times =
      Value::object({{"newest", "time"}, {"released", "time"}, {"mark", "time"}, {"seen", "time"}});
  std::vector<StoredTable> parts{{Times, kKeyTimesTable, "times", {}, times}};
  if (!job["timezone"].is_null()) {
    parts.push_back(
        {Times, kIntervalsTable, "intervals", {}, Value::object({{"interval", "duration"}})});
  }
  if (stores_deadlines(job)) {
    const Value deadline = Value::object({{"behind", "duration"}, {"due", "time"}});
    parts.push_back({Times, kDeadlinesTable, "deadlines", {}, deadline});
  }
  if (!job["max_delay"].is_null()) parts.push_back({Held, kReorderTable, "reorder"});
  if (!job["max_ahead"].is_null()) parts.push_back({Held, kSuspectsTable, "suspects"});

  std::vector<StoredTable> buffers;
  std::set<std::uint32_t> tables;
  for (const auto& [name, stage] : job["stages"].as_object()) {
    const auto table = table_of(stage);
    if (!is_stage_table(table) || !tables.insert(table).second) {
      throw UsageError(fmt::format("stage {} cannot have table {}", quote(name), table));
    }
    const bool has_own_keys = !stage["by"].is_null();
    parts.push_back(
        {State, table, "states", name, stage["schema"], describes_lookup(stage), has_own_keys});
    const bool has_timers = stores_timers(stage);
    buffers.push_back({.kind = has_timers ? Timers : Held,
                       .table = table + 1,
                       .member = has_timers ? "timers" : "held",
                       .stage = name,
                       .has_own_keys = has_own_keys});
  }
  for (const StoredTable::Kind kind : {Held, Timers}) {
    std::ranges::copy_if(buffers, std::back_inserter(parts),
                         [&](const StoredTable& buffer) { return buffer.kind == kind; });
  }
  return parts;
}

ShardSet owned_shards(const Snapshot& snapshot) {
  const Value owned = read_meta(snapshot, kOwnedEntry);
  return owned.is_null() ? ShardSet{}.set() : parse_shards(owned.as_string());
}

bool is_sink_position(std::string_view name) {
  return is_output_position(name) || name.starts_with("sink:") || name.starts_with("outbox:");
}

Value read_job_entry(const Snapshot& snapshot) {
  Value job = read_meta(snapshot, kJobEntry);
  if (job.is_null()) throw StoreError("the store is empty: no job has committed to it");
  return job;
}

std::vector<std::string> stored_stage_names(const Value& job) {
  std::vector<std::string> names;
  for (const Member& stage : job["stages"].as_object()) names.push_back(stage.name);
  return names;
}

Value comparable(const Value& job) {
  Value stages;
  for (const auto& [name, stage] : job["stages"].as_object()) {
    stages.set(name, stage.without({"table", "derived"}));
  }
  Value plain = job.without({"next_table", "reset", "history", "history_size"});
  plain.set("stages", stages);
  plain.set("order", Value::strings(stored_stage_names(job)));
  return plain;
}

Operators operators_of(const Value& job, const Catalogue* catalogue) {
  Operators found;
  if (catalogue == nullptr) return found;
  for (const auto& [name, stage] : job["stages"].as_object()) {
    if (describes_lookup(stage)) continue;
    try {
      const AnyOperator op =
          fit_to_schema(make_operator(stage["operator"], *catalogue), stage["schema"]);
      const Signature& signature = op.signature();
      if (signature.schema == stage["schema"] &&
          signature.state_version == stage["state_version"]) {
        found.emplace(table_of(stage), op);
      }
    } catch (const UsageError&) {
      continue;  // A user's own operator.
    }
  }
  return found;
}

Value without_unavailable_derived(const Value& job, const Operators& operators) {
  Value stages;
  for (auto [name, stage] : job["stages"].as_object()) {
    if (!operators.contains(table_of(stage))) stage.set("derived", Value::object({}));
    stages.set(name, stage);
  }
  Value shown = job;
  shown.set("stages", stages);
  return shown;
}

Retention retention_of(const Value& job) {
  Job given;
  for (const char* name : {"history", "history_size"}) given.set(name, job[name]);
  return {given.history.value_or(std::chrono::days{1}),
          static_cast<std::uint64_t>(given.history_size.value_or(std::int64_t{8} << 20))};
}

StoredRow StoredRow::read(ByteReader& in) {
  ByteReader row{in.take_text()};
  return {Record::read(row.take_text()), row.take_rest()};
}

void StoredRow::write(Buffer& out) const {
  Buffer bytes;
  record.write(bytes);
  Buffer row;
  append_text_with_length(row, bytes.view());
  row.append(added);
  append_text_with_length(out, row.view());
}

std::uint64_t for_each_held(std::string_view buffer,
                            const std::function<void(Time, const StoredRow&)>& visit) {
  ByteReader in{buffer};
  in.take(sizeof(bool));
  const std::uint64_t count = in.take_length();
  if (!visit) return count;
  for (std::uint64_t i = 0; i < count; ++i) {
    const auto time = in.take_as<Time>();
    visit(time, StoredRow::read(in));
  }
  in.expect_end();
  return count;
}

std::string rewrite_held_rows(std::string_view buffer, const RowChange& change) {
  Buffer out;
  out.append(buffer.substr(0, sizeof(bool)));
  append_length(out, for_each_held(buffer));
  for_each_held(buffer, [&](Time time, const StoredRow& row) {
    out.append(&time, sizeof time);
    change(row, out);
  });
  return std::string{out.view()};
}

std::string rewrite_rows(std::string_view rows, const RowChange& change) {
  Buffer out;
  for (ByteReader in{rows}; !in.done();) change(StoredRow::read(in), out);
  return std::string{out.view()};
}

Value count_shard(const Snapshot& snapshot, std::span<const StoredTable> parts,
                  std::uint32_t shard) {
  KeyIndex keys;
  std::map<StoredTable::Kind, std::uint64_t> waiting;
  std::uint64_t size = 0;
  for (const StoredTable& part : parts) {
    snapshot.scan({part.table, shard}, [&](std::string_view key, std::string_view bytes) {
      if (!part.is_lookup) keys.intern(key);
      size += key.size() + bytes.size();
      if (part.is_buffer()) waiting[part.kind] += for_each_held(bytes);
    });
  }
  return Value::object({{"keys", keys.keys()},
                        {"held", waiting[StoredTable::Kind::Held]},
                        {"timers", waiting[StoredTable::Kind::Timers]},
                        {"bytes", size}});
}

}  // namespace stillwell::detail
