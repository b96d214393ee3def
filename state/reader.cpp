#include "stillwell/state/reader.hpp"

#include <algorithm>
#include <utility>

#include "state/parts.hpp"
#include "state/relation.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell {

StateReader::StateReader(std::unique_ptr<Snapshot> snapshot, const Catalogue* catalogue)
    : snapshot_(std::move(snapshot)),
      job_(detail::read_job_entry(*snapshot_)),
      operators_(detail::operators_of(job_, catalogue)) {}

std::vector<std::string> StateReader::stages() const {
  std::vector<std::string> names;
  for (const Member& stage : job_["stages"].as_object()) names.push_back(stage.name);
  return names;
}

void StateReader::check_stage(const std::string& stage) const {
  if (job_["stages"][stage].is_null()) throw UsageError(unknown_name("stage", stage, stages()));
}

// A state that its operator refuses must still be there to be seen and mended.
Value StateReader::show(const Value& stage, std::string_view bytes) const {
  const auto op = operators_.find(detail::table_of(stage));
  try {
    if (op != operators_.end()) return op->second.load_one(bytes)->show(0);
  } catch (const StoreError&) {
    return decode_state(stage["schema"], bytes);
  }
  return decode_state(stage["schema"], bytes);
}

Value StateReader::info() const {
  Value info = Value::object({{"commit", snapshot_->commit()}});
  for (const Value& part :
       {detail::read_meta(*snapshot_, detail::kProgressEntry), job_.without({"next_table"})}) {
    for (const auto& [name, value] : part.as_object()) info.set(name, value);
  }
  if (const Value owned = detail::read_meta(*snapshot_, detail::kOwnedEntry); !owned.is_null()) {
    info.set("owned", owned);
  }
  Value positions = Value::object({});
  for (const auto& [name, position] : detail::read_values(*snapshot_, detail::kPositionsBucket)) {
    positions.set(
        name, name.starts_with("outbox:") ? position.without({detail::kOutboxCells}) : position);
  }
  info.set("positions", positions);
  return info;
}

Value StateReader::get(std::span<const std::string> key) const {
  const std::string encoded = detail::encode_key(job_["key"].as_strings(), key);
  Value states;
  for (const auto& [name, stage] : job_["stages"].as_object()) {
    const auto bytes =
        detail::read_entry(*snapshot_, detail::lookup_of(detail::table_of(stage), encoded));
    if (bytes) states.set(name, show(stage, *bytes));
  }
  return states;
}

Value StateReader::history(std::span<const std::string> key,
                           const std::optional<std::string>& stage) const {
  if (stage) check_stage(*stage);
  constexpr std::uint64_t kUnknown = std::numeric_limits<std::uint64_t>::max();
  const std::string encoded = detail::encode_key(job_["key"].as_strings(), key);
  std::map<std::uint64_t, std::pair<Time, Value>> commits;
  for (const auto& [name, described] : job_["stages"].as_object()) {
    if (stage.value_or(name) != name) continue;
    const Lookup wanted = detail::lookup_of(detail::table_of(described), encoded);
    std::vector<Version> versions = snapshot_->history(wanted);
    versions.push_back({kUnknown, kNoTime, detail::read_entry(*snapshot_, wanted)});
    const Version* last = nullptr;
    for (const Version& version : versions) {
      const Version* const before = std::exchange(last, &version);
      if (before != nullptr ? before->value == version.value
                            : !version.value && version.commit == kUnknown)
        continue;
      auto& [time, states] = commits[version.commit];
      time = version.time;
      states.set(name, version.value ? show(described, *version.value) : Value{});
    }
  }
  Value::List list;
  for (const auto& [commit, change] : commits) {
    const bool is_known = commit != kUnknown;
    list.push_back(Value::object({{"commit", is_known ? Value{commit} : Value{}},
                                  {"time", is_known ? Value{change.first} : Value{}},
                                  {"states", change.second}}));
  }
  return list;
}

StateTable StateReader::table(const std::string& stage) const {
  check_stage(stage);
  const auto relation =
      detail::stage_relation(detail::as_shown(job_, operators_), stage, operators_);
  StateTable table{{relation->columns().begin(), relation->columns().end()}};
  for (std::uint32_t shard = 0; shard < kShards; ++shard) {
    detail::scan_in_order(*snapshot_, {relation->table(), shard}, [&](auto key, auto bytes) {
      relation->read_key(key, table.cells);
      relation->read(bytes, true, table.cells);
    });
  }
  return table;
}

}  // namespace stillwell
