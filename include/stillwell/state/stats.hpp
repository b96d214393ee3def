#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "stillwell/state/source.hpp"
#include "stillwell/state/workers.hpp"

namespace stillwell {

/// Running totals since the pipeline was opened. docs/settings.md describes each.
struct Counters {
  std::uint64_t rows_in = 0;
  std::uint64_t rows_out = 0;
  std::uint64_t rows_rejected = 0;
  std::uint64_t rows_late = 0;
  std::uint64_t rows_filtered = 0;
  std::uint64_t rows_skipped = 0;
  std::uint64_t rows_repeated = 0;
  std::uint64_t rows_released_early = 0;
  std::uint64_t rows_after_drain = 0;
  std::uint64_t keys_expired = 0;
  std::uint64_t keys_evicted = 0;
  std::uint64_t commits = 0;
  std::uint64_t folds = 0;
};

/// A pipeline's counters, and its current state.
struct Stats : Counters {
  /// Rows that are buffered for reordering or look-ahead, and rows in the outbox.
  std::uint64_t rows_held = 0;
  std::uint64_t rows_pending = 0;
  /// Rows that the store had consumed before this pipeline opened it.
  std::uint64_t rows_before = 0;
  /// Timers that are set.
  std::uint64_t timers = 0;
  std::uint64_t keys = 0;
  /// The other keys are only in the store: evicted, or not loaded yet.
  std::uint64_t keys_in_memory = 0;
  /// The rows that have entered each stage, and then those that have left the last.
  std::vector<std::uint64_t> stage_rows{};
  WorkerReport workers{};
  /// What opening the pipeline has to tell: what a changed job lost, or that there is no control
  /// socket.
  std::vector<std::string> notices{};
  /// The number of the store's newest commit.
  std::uint64_t commit = 0;
  /// Spent in copying states for commits, and in making those durable.
  double commit_seconds = 0;
  /// How far the times of the rows have come.
  Time clock = kNoTime;
  /// What numbers in the time column count, once that is settled.
  std::optional<Duration> time_unit{};
  /// Spent in `process` and `run`.
  double seconds = 0;
  /// Of the latest run.
  SourceProgress source{};
  /// Whether `RunOptions::keep_going` ended the latest run.
  bool interrupted = false;

  /// What the user should be told.
  [[nodiscard]] std::vector<std::string> warnings() const;
  /// An object with the counts, as Python's `stats` has them.
  [[nodiscard]] Value value() const;
  [[nodiscard]] double rows_per_second() const {
    return seconds > 0 ? static_cast<double>(rows_in) / seconds : 0;
  }
};

}  // namespace stillwell
