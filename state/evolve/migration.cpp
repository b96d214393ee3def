#include "state/evolve/migration.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "state/format/key_times.hpp"
#include "stillwell/core/key_index.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail {
namespace {

struct AddedColumn {
  std::string name;
  Value type;
  Value op;

  /// An unchanged operator gives the same values, even if its type is now described differently.
  bool operator==(const AddedColumn& other) const {
    return name == other.name && (type == other.type || op == other.op);
  }
};
using AddedColumns = std::vector<AddedColumn>;

/// The added columns that a row has on reaching `stage`, or on leaving if the job has no such
/// stage. A window's rows have none of the earlier stages' columns.
AddedColumns added_before(const Value& job, std::string_view stage) {
  AddedColumns columns;
  for (const auto& [name, described] : job["stages"].as_object()) {
    if (name == stage) break;
    if (describes_window(described)) columns.clear();
    // The description of a lookup's operator does not determine its values.
    const Value& op = described[describes_lookup(described) ? "schema" : "operator"];
    for (const Member& output : described["outputs"].as_object()) {
      columns.push_back({output.name, output.value, op});
    }
  }
  return columns;
}

/// Reorders a row's added cells. A column that the row never had gets a missing value.
RowChange relabel(AddedColumns from, AddedColumns to) {
  return [from = std::move(from), to = std::move(to)](const StoredRow& row, Buffer& out) {
    std::vector<Cell> cells;
    for (ByteReader in{row.added}; !in.done();) cells.push_back(read_cell(in));
    cells.resize(from.size() + 1);
    Buffer added;
    for (const AddedColumn& column : to) {
      write_cell(added,
                 cells[static_cast<std::size_t>(std::ranges::find(from, column) - from.begin())]);
    }
    StoredRow{row.record, added.view()}.write(out);
  };
}

}  // namespace

Migration::Migration(const Snapshot& stored, const Value& job)
    : stored_(&stored),
      job_(&job),
      progress_(read_meta(stored, kProgressEntry)),
      edit_(stored),
      parts_(stored_tables(job)),
      spaces_(key_spaces(job)) {}

void Migration::drop_stage(const std::string& name) {
  const Value& stage = (*job_)["stages"][name];
  drop(table_of(stage));
  drop(table_of(stage) + 1);
  if (!stage["by"].is_null()) dropped_spaces_.insert(name);
  if (describes_lookup(stage)) dropped_positions_.push_back(std::string{kLookupPrefix} + name);
}

bool Migration::is_dropped(std::uint32_t table, std::string_view key) const {
  if (dropped_.contains(table)) return true;
  return (table == kKeyTimesTable || table == kDeadlinesTable) &&
         dropped_spaces_.contains(space_of(spaces_, key).stage);
}

void Migration::scan_kept(std::uint32_t shard, const PartVisitor& visit) const {
  for (const StoredTable& part : parts_) {
    if (part.is_lookup || dropped_.contains(part.table)) continue;
    stored_->scan({part.table, shard}, [&](std::string_view key, std::string_view bytes) {
      if (!is_dropped(part.table, key)) visit(part, key, bytes);
    });
  }
}

void Migration::erase_dropped() {
  std::set<std::uint32_t> tables = dropped_;
  if (!dropped_spaces_.empty()) tables.insert({kKeyTimesTable, kDeadlinesTable});
  for (const std::uint32_t table : tables) {
    // Reads only the keys, so that an unreadable state can still be dropped.
    const KeySearch all{.table = table, .limit = std::numeric_limits<std::int64_t>::max()};
    for (const std::string& key : stored_->keys(all)) {
      if (is_dropped(table, key)) edit_.set(table, key, std::nullopt);
    }
  }
  for (const std::string& name : dropped_positions_) {
    edit_.set(kPositionsBucket.table, name, std::nullopt);
  }
}

void Migration::scan(std::uint32_t table, const Snapshot::Visitor& visit) const {
  for (std::uint32_t shard = 0; shard < kShards; ++shard) stored_->scan({table, shard}, visit);
}

bool Migration::has_entries(std::uint32_t table) const {
  bool found = false;
  for (std::uint32_t shard = 0; shard < kShards && !found; ++shard) {
    stored_->scan({table, shard}, [&](auto, auto) { found = true; });
  }
  return found;
}

std::uint64_t Migration::buffered(std::uint32_t table) const {
  std::uint64_t rows = 0;
  if (progress_["held"] == Value{0} && !has_timers()) return rows;
  scan(table, [&](auto, std::string_view buffer) { rows += for_each_held(buffer); });
  return rows;
}

void Migration::move_states(const KeptStage& kept) {
  const KeySpace space = key_space(*job_, kept.stage->name);
  scan(kept.from, [&](std::string_view key, std::string_view old) {
    std::string bytes;
    try {
      bytes = kept.convert ? kept.convert(old) : std::string{old};
      (void)kept.stage->op.load_one(bytes);
    } catch (const Interrupt&) {
      throw;
    } catch (const std::exception& error) {
      throw UsageError(fmt::format(
          "stage {} cannot keep the state of {}: {}. Nothing was changed. Fix or delete that "
          "state, or drop them all with --reset",
          quote(kept.stage->name), space.describe(key), error.what()));
    }
    if (kept.to == kept.from) return;
    edit_.set(kept.from, key, std::nullopt);
    edit_.set(kept.to, key, std::move(bytes));
  });
  if (kept.to == kept.from) return;
  scan(kept.from + 1, [&](std::string_view key, std::string_view buffer) {
    edit_.set(kept.from + 1, key, std::nullopt);
    edit_.set(kept.to + 1, key, std::string{buffer});
  });
}

void Migration::relabel_rows(const Value& description, const Job& job) {
  for (const Stage& stage : job.stages) {
    const Value& old = (*job_)["stages"][stage.name];
    if (stage.op.signature().emit_mode != EmitMode::LookAhead || old.is_null()) continue;
    const AddedColumns from = added_before(*job_, stage.name);
    const AddedColumns to = added_before(description, stage.name);
    if (from == to || progress_["held"] == Value{0}) continue;
    const RowChange change = relabel(from, to);
    scan(table_of(old) + 1, [&](std::string_view key, std::string_view buffer) {
      if (for_each_held(buffer) > 0)
        edit_.set(table_of(old) + 1, key, rewrite_held_rows(buffer, change));
    });
  }
  const AddedColumns from = added_before(*job_, {});
  const AddedColumns to = added_before(description, {});
  if (from == to) return;
  const RowChange change = relabel(from, to);
  for (const Bucket bucket : {kOutboxBucket, kIdsBucket}) {
    stored_->scan(bucket, [&](std::string_view name, std::string_view bytes) {
      ByteReader in{bytes};
      in.take_length();
      in.take_length();
      const std::string_view rows = in.take_rest();
      edit_.set(
          bucket.table, name,
          std::string{bytes.substr(0, bytes.size() - rows.size())} + rewrite_rows(rows, change));
    });
  }
}

// Also erases the deadlines of the keys that have nothing left to wait for.
void Migration::recount() {
  std::uint64_t keys = 0;
  std::uint64_t timers = 0;
  for (std::uint32_t shard = 0; shard < kShards; ++shard) {
    KeyIndex seen;
    KeyIndex waiting;
    std::vector<std::string> with_deadlines;
    scan_kept(shard, [&](const StoredTable& part, std::string_view key, std::string_view bytes) {
      if (part.table == kDeadlinesTable) {
        with_deadlines.emplace_back(key);
        return;
      }
      seen.intern(key);
      const std::uint64_t count = part.is_buffer() ? for_each_held(bytes) : 0;
      if (count > 0) waiting.intern(key);
      if (part.kind == StoredTable::Kind::Timers) timers += count;
    });
    for (const std::string& key : with_deadlines) {
      if (!waiting.find(key)) edit_.set(kDeadlinesTable, key, std::nullopt);
    }
    keys += seen.keys();
  }
  progress_.set("keys", keys);
  progress_.set("timers", timers);
}

void Migration::start_key_ttls() {
  if (!progress_["clock"].is<Time>()) return;
  for (std::uint32_t shard = 0; shard < kShards; ++shard) {
    std::map<std::string, KeyTimes> all;
    scan_kept(shard, [&](const StoredTable& part, std::string_view key, std::string_view bytes) {
      if (part.table == kDeadlinesTable) return;
      KeyTimes& times = all[std::string{key}];
      if (part.table == kKeyTimesTable) times = KeyTimes::read(bytes);
    });
    for (auto& [key, times] : all) {
      times.mark = std::max(times.newest, std::get<Time>(progress_["clock"].variant()));
      edit_.set(kKeyTimesTable, key, times.bytes());
    }
  }
}

std::vector<Changes> Migration::changes(const Value& description, const Job& job,
                                        std::string_view summary) {
  erase_dropped();
  if (!edit_.empty()) recount();
  if (starts_expiry_) start_key_ttls();
  for (const KeptStage& kept : kept_) move_states(kept);
  relabel_rows(description, job);
  const Value before = progress_;
  if (clears_clock_) {
    for (const char* name : {"time_unit", "clock", "last_time"}) progress_.set(name, {});
    progress_ = progress_.without({"is_epoch", "clock_state"});
  }
  // Without this member, the engine loads every waiting key and sets its timers and deadline again.
  if (clears_clock_ || !edit_.empty() || !kept_.empty())
    progress_ = progress_.without({"deadlines"});
  if (edit_.empty() && kept_.empty() && progress_ == before) return {};
  edit_.set(kMetaBucket.table, kJobEntry, encode_value(description));
  return edit_.finish(progress_, "job", summary, {});
}

}  // namespace stillwell::detail
