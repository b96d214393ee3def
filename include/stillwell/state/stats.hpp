#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "stillwell/state/source.hpp"
#include "stillwell/state/workers.hpp"

namespace stillwell {

/// What a pipeline has done since it was opened.
struct Stats {
  std::uint64_t rows_in = 0;
  std::uint64_t rows_out = 0;
  std::uint64_t rows_rejected = 0;
  /// Those of the rejects that were too old for their key.
  std::uint64_t rows_late = 0;
  /// Rows that passed the stages, and for which `Job::where` was not true.
  std::uint64_t rows_filtered = 0;
  /// Rows that were left out, because their shards are in another store.
  std::uint64_t rows_skipped = 0;
  /// Rows that wait now, for their order or for their future, and rows that wait in the outbox.
  std::uint64_t rows_held = 0;
  std::uint64_t rows_pending = 0;
  /// Rows whose id had been seen. They count neither as in nor as out.
  std::uint64_t rows_repeated = 0;
  /// Rows that stopped waiting for their order, because of `Job::max_held`.
  std::uint64_t rows_released_early = 0;
  /// Rows that started a new centred window, because their key's last one had been drained.
  std::uint64_t rows_after_drain = 0;
  /// Rows that the store had taken before this pipeline opened it.
  std::uint64_t rows_before = 0;
  /// Timers that are set.
  std::uint64_t timers = 0;
  std::uint64_t keys = 0;
  std::uint64_t keys_expired = 0;
  /// The other keys are in the store alone: evicted, or not loaded yet.
  std::uint64_t keys_in_memory = 0;
  std::uint64_t keys_evicted = 0;
  /// The rows that have entered each stage, and then those that have left the last.
  std::vector<std::uint64_t> stage_rows{};
  WorkerReport workers{};
  /// What opening the pipeline has to tell: what a changed job lost, or that there is no control
  /// socket.
  std::vector<std::string> notices{};
  std::uint64_t commits = 0;
  /// The number of the store's newest commit.
  std::uint64_t commit = 0;
  /// Spent in copying states for commits, and in making those durable.
  double commit_seconds = 0;
  std::uint64_t folds = 0;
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

namespace detail {

/// `listener` is called, on any thread, when a broker or a database server goes out of reach.
void on_outage(std::function<void(const std::string& reason)> listener);

/// Picks out the warnings that have not been shown yet. One whose count has grown is not new.
class NewWarnings {
 public:
  std::vector<std::string> take(const Stats& stats);
  /// For a run that may never end: those that have stood for a second. Some pass sooner, such as
  /// that a last line is unfinished.
  std::vector<std::string> take_lasting(const Stats& stats);

 private:
  std::vector<std::string> take(const Stats& stats, double after);

  /// When each was first seen, by `Stats::seconds`. Once it is taken, that is infinity.
  std::map<std::string, double> since_;
};

}  // namespace detail

}  // namespace stillwell
