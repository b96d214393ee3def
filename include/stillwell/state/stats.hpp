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
  std::uint64_t labels_unmatched = 0;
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
  /// The number of rows that entered each stage, followed by the number that left the last stage.
  std::vector<std::uint64_t> stage_rows{};
  WorkerReport workers{};
  /// Notices from opening the pipeline, such as state that a changed job lost, or a missing control
  /// socket.
  std::vector<std::string> notices{};
  /// The number of the store's newest commit.
  std::uint64_t commit = 0;
  /// Time spent copying states for commits and making them durable.
  double commit_seconds = 0;
  /// The stream's current event time.
  Time clock = kNoTime;
  /// The unit of numeric times, once it is known.
  std::optional<Duration> time_unit{};
  /// Time spent in `process` and `run`.
  double seconds = 0;
  /// The source's progress in the latest run.
  SourceProgress source{};
  /// Whether `RunOptions::keep_going` ended the latest run.
  bool interrupted = false;

  /// All warnings to show to the user, including `notices` and the source's warnings.
  [[nodiscard]] std::vector<std::string> warnings() const;
  /// The statistics as an object, in the form of Python's `Pipeline.stats`.
  [[nodiscard]] Value value() const;
  [[nodiscard]] double rows_per_second() const {
    return seconds > 0 ? static_cast<double>(rows_in) / seconds : 0;
  }
};

}  // namespace stillwell
