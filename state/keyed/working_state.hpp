#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "state/keyed/cold_keys.hpp"
#include "state/keyed/keyed_tables.hpp"
#include "state/keyed/lookup_tables.hpp"
#include "state/keyed/recent_rejects.hpp"
#include "state/keyed/retained_rows.hpp"
#include "state/keyed/row_schema.hpp"
#include "state/keyed/stream_clock.hpp"
#include "stillwell/state/positions.hpp"
#include "stillwell/state/stats.hpp"

namespace stillwell::detail {

/// The state outside the keys that processing changes and an undo restores.
struct Progress {
  /// Rows processed over the store's life, rejects included: the next row's sequence number.
  std::uint64_t sequence = 0;
  StreamClock clock{};

  // Since the pipeline was opened.
  Counters counters{};
  std::vector<std::uint64_t> stage_rows{};
};

/// The totals in a stored `kProgressEntry`.
KeyCounts stored_counts(const Value& progress);

/// The in-memory form of everything that a commit stores.
struct WorkingState {
  /// `store` may be null, and must outlive this object.
  WorkingState(const Job& job, const Plan& plan, const PendingMigration* store,
               std::vector<std::uint32_t> table_ids)
      : stage_tables(std::move(table_ids)),
        tables(job, store != nullptr || job.max_state_size),
        cold(job, tables, store),
        lookups(job, stage_tables),
        schemas(plan),
        time_scale{job.time_unit},
        follows_clock_(plan.follows_clock),
        has_ttl_(job.ttl.has_value()) {}

  /// The totals over all keys, in memory or not.
  [[nodiscard]] KeyCounts counts() const {
    KeyCounts all = tables.counts();
    all += cold.counts();
    return all;
  }
  /// Whether any key has held rows or timers.
  [[nodiscard]] bool has_waiting() const { return counts().waiting() > 0; }

  /// The value of `kProgressEntry`.
  [[nodiscard]] Value describe_progress() const;
  /// Loads everything except the keys. `stored` is the commit's `kProgressEntry`, and `store` names
  /// the store in error messages.
  void load(const Snapshot& snapshot, const Value& stored, const std::string& store);
  /// The part of `load` that restores the sequence number, the clock and the time unit.
  void load_progress(const Value& stored, std::string_view store);

  /// For each stage, the store's table of its states.
  std::vector<std::uint32_t> stage_tables;
  KeyedTables tables;
  ColdKeys cold;
  LookupTables lookups;
  /// The shards that the store owns after a split. Unset if it owns all of them.
  std::optional<ShardSet> owned;
  /// With `owned`: the rows processed before the split, and the rows that earlier runs skipped.
  std::uint64_t split_at = 0;
  std::uint64_t skipped_before = 0;
  RowSchemas schemas;
  RetainedRows outbox{kOutboxBucket};
  RetainedRows ids{kIdsBucket};
  RecentRejects rejects;
  Positions positions;
  Progress progress;
  TimeScale time_scale;
  /// Identifies the settings that the keys' deadlines were computed under. Empty if there are none.
  std::string deadline_rules;

 private:
  bool follows_clock_;
  bool has_ttl_;
};

}  // namespace stillwell::detail
