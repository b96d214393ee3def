#pragma once

#include <algorithm>
#include <cstdint>
#include <exception>
#include <optional>
#include <string>
#include <vector>

#include "state/keyed/cold_keys.hpp"
#include "state/keyed/keyed_tables.hpp"
#include "state/keyed/recent_rejects.hpp"
#include "state/keyed/retained_rows.hpp"
#include "state/keyed/row_schema.hpp"
#include "stillwell/state/positions.hpp"
#include "stillwell/state/stats.hpp"

namespace stillwell::detail {

/// How far the stream as a whole has come. It takes two rows in a row to move it, so a lone wild
/// time does not, and it never goes back.
struct StreamClock {
  Time now = kNoTime;
  Time last_row = kNoTime;

  [[nodiscard]] bool is_in_this_century() const {
    return is_of_this_century(std::max(now, last_row));
  }
  void advance(Time time) { now = std::max(now, std::min(std::exchange(last_row, time), time)); }
};

/// What taking rows changes apart from the keys, and undoing them puts back.
struct Progress {
  /// Rows taken over the store's life, rejects included: the next row's sequence number.
  std::uint64_t sequence = 0;
  StreamClock clock{};

  // Since the pipeline was opened.
  Counters counters{};
  std::vector<std::uint64_t> stage_rows{};
};

/// All that a commit holds.
struct WorkingState {
  /// The store may be null, and must outlive it.
  WorkingState(const Job& job, const Plan& plan, const PendingMigration* store,
               std::vector<std::uint32_t> its_tables)
      : stage_tables(std::move(its_tables)),
        tables(job, store != nullptr || job.max_state_size),
        cold(job, tables, store),
        schemas(plan),
        time_scale{job.time_unit} {}

  /// Of all keys, in memory or not.
  [[nodiscard]] KeyCounts counts() const {
    KeyCounts all = tables.counts();
    all += cold.counts();
    return all;
  }
  /// Whether any row or timer waits.
  [[nodiscard]] bool has_waiting() const { return counts().waiting() > 0; }

  /// The value of `kProgressEntry`.
  [[nodiscard]] Value describe_progress() const;
  /// Loads everything but the keys. `stored` is the commit's `kProgressEntry`, and `store` is what
  /// messages call the store.
  void load(const Snapshot& snapshot, const Value& stored, const std::string& store);

  /// For each stage, the store's table of its states.
  std::vector<std::uint32_t> stage_tables;
  KeyedTables tables;
  ColdKeys cold;
  /// The shards that the store has, unless that is all of them.
  std::optional<ShardSet> owned;
  /// If so, the rows that had been taken at the split, and those that earlier runs have skipped.
  std::uint64_t split_at = 0;
  std::uint64_t skipped_before = 0;
  RowSchemas schemas;
  RetainedRows outbox{kOutboxBucket};
  RetainedRows ids{kIdsBucket};
  RecentRejects rejects;
  Positions positions;
  Progress progress;
  TimeScale time_scale;
};

}  // namespace stillwell::detail
