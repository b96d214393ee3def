#include "stillwell/state/reader.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "state/format/stored_tables.hpp"
#include "state/store/relation.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell {
namespace {

/// A stage's description, and a key encoded for that stage.
using StageKey = std::pair<const Member*, std::string>;

/// Encodes `key` for each stage that has as many key columns. Throws `UsageError` if none has.
std::vector<StageKey> encode_for_stages(const Value& job, std::span<const std::string> key,
                                        const std::optional<std::string>& only = {}) {
  std::vector<StageKey> found;
  std::vector<std::string> others;
  for (const Member& stage : job["stages"].as_object()) {
    if (only.value_or(stage.name) != stage.name) continue;
    const detail::KeySpace space = detail::key_space(job, stage.name);
    if (space.columns.size() == key.size()) {
      found.emplace_back(&stage, space.encode(key));
      continue;
    }
    const std::string owner =
        space.stage.empty() ? "the job's key" : "the key of stage " + detail::quote(stage.name);
    const std::string text =
        fmt::format("{} is {}, so expected {}", owner, Value::strings(space.columns).json(),
                    detail::counted(space.columns.size(), "value"));
    if (std::ranges::count(others, text) == 0) others.push_back(text);
  }
  if (!found.empty()) return found;
  throw UsageError(fmt::format("{}, found {}", fmt::join(others, "; "), key.size()));
}

}  // namespace

StateReader::StateReader(std::unique_ptr<Snapshot> snapshot, const Catalogue* catalogue)
    : snapshot_(std::move(snapshot)),
      job_(detail::read_job_entry(*snapshot_)),
      operators_(std::make_shared<detail::Operators>(detail::operators_of(job_, catalogue))) {}

StateReader::StateReader(std::unique_ptr<Snapshot> snapshot, Value job,
                         const detail::Operators& operators)
    : snapshot_(std::move(snapshot)),
      job_(std::move(job)),
      operators_(std::make_shared<detail::Operators>(operators)) {}

std::vector<std::string> StateReader::stages() const { return detail::stored_stage_names(job_); }

void StateReader::check_stage(const std::string& stage) const {
  if (!job_["stages"][stage].is_null()) return;
  throw UsageError(detail::unknown_name("stage", stage, stages()));
}

// A state that its operator rejects is shown as raw fields, so that a user can inspect and fix it.
Value StateReader::show(const Value& stage, std::string_view bytes) const {
  const auto op = operators_->find(detail::table_of(stage));
  try {
    if (op != operators_->end()) return op->second.load_one(bytes)->show(0);
  } catch (const StoreError&) {
    return detail::decode_fields(stage["schema"], bytes);
  }
  return detail::decode_fields(stage["schema"], bytes);
}

Value StateReader::info() const {
  Value info = Value::object({{"commit", snapshot_->commit()}});
  const Value progress = detail::read_meta(*snapshot_, detail::kProgressEntry);
  for (const Value& part :
       {progress.without({"clock_state", "deadlines"}), job_.without({"next_table"})}) {
    for (const auto& [name, value] : part.as_object()) info.set(name, value);
  }
  if (const Value owned = detail::read_meta(*snapshot_, detail::kOwnedEntry); !owned.is_null()) {
    info.set("owned", owned);
  }
  Value positions = Value::object({});
  for (const auto& [name, position] : detail::read_values(*snapshot_, detail::kPositionsBucket)) {
    positions.set(name, position);
  }
  info.set("positions", positions);
  return info;
}

Value StateReader::get(std::span<const std::string> key) const {
  Value states;
  for (const auto& [described, encoded] : encode_for_stages(job_, key)) {
    const auto& [name, stage] = *described;
    const auto bytes =
        detail::read_entry(*snapshot_, detail::entry_key(detail::table_of(stage), encoded));
    if (bytes) states.set(name, show(stage, *bytes));
  }
  return states;
}

Value StateReader::history(std::span<const std::string> key,
                           const std::optional<std::string>& stage, std::size_t limit) const {
  if (stage) check_stage(*stage);
  constexpr std::uint64_t kUnknown = std::numeric_limits<std::uint64_t>::max();
  std::map<std::uint64_t, std::vector<std::pair<const Member*, detail::Version>>> commits;
  for (const auto& [described, encoded] : encode_for_stages(job_, key, stage)) {
    const detail::EntryKey wanted = detail::entry_key(detail::table_of(described->value), encoded);
    std::vector<detail::Version> versions = snapshot_->history(wanted);
    if (auto now = detail::read_entry(*snapshot_, wanted); now || !versions.empty()) {
      versions.push_back({kUnknown, kNoTime, std::move(now)});
    }
    const auto repeats = std::ranges::unique(versions, {}, &detail::Version::value);
    for (detail::Version& version : std::span{versions.begin(), repeats.begin()}) {
      commits[version.commit].emplace_back(described, std::move(version));
    }
  }
  while (commits.size() > limit) commits.erase(commits.begin());
  Value::List list;
  for (const auto& [commit, changes] : commits) {
    Value states;
    for (const auto& [described, version] : changes) {
      states.set(described->name, version.value ? show(described->value, *version.value) : Value{});
    }
    const bool is_known = commit != kUnknown;
    list.push_back(Value::object({{"commit", is_known ? Value{commit} : Value{}},
                                  {"time", is_known ? Value{changes.front().second.time} : Value{}},
                                  {"states", states}}));
  }
  return list;
}

detail::StatePage StateReader::page(const std::string& stage, detail::KeySearch search) const {
  constexpr std::size_t kMaxPageBytes = std::size_t{1} << 20;
  constexpr std::size_t kKeysPerRead = 32;
  check_stage(stage);
  const Value& described = job_["stages"][stage];
  search.table = detail::table_of(described);
  const detail::KeySpace space = detail::key_space(job_, stage);
  search.columns = space.columns.size();
  search.space = space.prefix;
  if (search.prefix.size() > search.columns) {
    throw UsageError(fmt::format("the prefix has more texts than the {}'s key, which is {}",
                                 space.stage.empty() ? "job" : "stage",
                                 Value::strings(space.columns).json()));
  }
  const std::size_t limit = std::max<std::size_t>(search.limit, 1);
  search.limit = limit + 1;
  const std::vector<std::string> keys = snapshot_->keys(search);

  detail::StatePage page;
  const std::size_t count = std::min(keys.size(), limit);
  for (std::size_t bytes = 0; page.entries.size() < count && bytes < kMaxPageBytes;) {
    search.check();
    const std::size_t first = page.entries.size();
    std::vector<detail::EntryKey> wanted;
    for (const std::string& key :
         std::span{keys}.subspan(first, std::min(kKeysPerRead, count - first))) {
      wanted.push_back(detail::entry_key(search.table, key));
      page.entries.push_back({space.decode(key), {}});
    }
    snapshot_->get(wanted, [&](std::size_t i, std::string_view state) {
      bytes += state.size();
      page.entries[first + i].state = show(described, state);
    });
  }
  if (page.entries.size() < keys.size()) page.next = keys[page.entries.size() - 1];
  return page;
}

StateTable StateReader::table(const std::string& stage) const {
  check_stage(stage);
  const auto relation = detail::stage_relation(
      detail::without_unavailable_derived(job_, *operators_), stage, *operators_);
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
