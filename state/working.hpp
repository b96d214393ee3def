#pragma once

#include <algorithm>
#include <cstdint>
#include <exception>
#include <optional>
#include <string>
#include <vector>

#include "state/cold_keys.hpp"
#include "state/flow.hpp"
#include "state/kept_rows.hpp"
#include "state/recent_rejects.hpp"
#include "state/tables.hpp"
#include "stillwell/state/positions.hpp"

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

  // Since the pipeline was opened. `Stats` explains them.
  std::uint64_t released_early = 0;
  std::uint64_t after_drain = 0;
  std::uint64_t expired = 0;
  std::uint64_t skipped = 0;
  std::uint64_t filtered = 0;
  std::vector<std::uint64_t> stage_rows{};
};

/// All that a commit holds.
struct Working {
  /// The store may be null, and must outlive it.
  Working(const Job& job, const Plan& plan, const Postponed* store,
          std::vector<std::uint32_t> its_tables)
      : stage_tables(std::move(its_tables)),
        tables(job, store != nullptr || job.max_state_size),
        cold(job, tables, store),
        shapes(plan),
        time_scale{job.time_unit} {}

  /// Of all keys, in memory or not.
  [[nodiscard]] Census census() const {
    Census all = tables.census();
    all += cold.census();
    return all;
  }
  /// Whether any row or timer waits.
  [[nodiscard]] bool has_waiting() const { return census().waiting() > 0; }

  /// For each stage, the store's table of its states.
  std::vector<std::uint32_t> stage_tables;
  Tables tables;
  ColdKeys cold;
  /// The shards that the store has, unless that is all of them.
  std::optional<ShardSet> owned;
  /// If so, the rows that had been taken at the split, and those that earlier runs have skipped.
  std::uint64_t split_at = 0;
  std::uint64_t skipped_before = 0;
  Shapes shapes;
  KeptRows outbox{kOutboxBucket};
  KeptRows ids{kIdsBucket};
  RecentRejects rejects;
  Positions positions;
  Progress progress;
  TimeScale time_scale;
};

}  // namespace stillwell::detail
