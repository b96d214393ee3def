#pragma once

#include <cstdint>
#include <limits>

#include "state/working.hpp"

namespace stillwell::detail {

/// Decides which keys are in memory: it loads them after a restart, and evicts cold ones to keep
/// the job's `memory_limit`.
class Residence {
 public:
  Residence(const Job& job, Working& working) : job_(&job), working_(&working) {}

  /// Loads a small store whole, and the first few shards of a larger one.
  void start();
  /// Loads the batch's keys that are cold, and takes them out of `created`.
  void fetch(std::vector<Slot>& created, std::size_t rows);

  /// Goes on with a round of the shards, in step with the rows, to load the cold keys whose mark is
  /// before `limit`. They can then be erased like any others.
  void fetch_expired(Time limit, std::size_t rows);

  /// Whether there are more keys in memory than fit, and some of them can go.
  [[nodiscard]] bool can_evict();
  /// Only committed keys can be evicted, and a commit's copies need memory too.
  [[nodiscard]] bool needs_commit() const {
    return working_->tables.changed_keys() > capacity_ / 4;
  }
  /// No journal may refer to any slot.
  void evict();

  [[nodiscard]] std::uint64_t evicted() const { return evicted_; }

 private:
  void estimate_capacity();

  const Job* job_;
  Working* working_;
  /// How many keys fit in the limit, and what has happened since that was last estimated.
  std::size_t capacity_ = std::numeric_limits<std::size_t>::max();
  double key_bytes_ = 0;
  std::size_t rows_since_ = 0;
  std::size_t keys_then_ = 0;
  /// The bytes that may be scanned, because single reads have cost as much.
  std::int64_t credit_ = 0;
  /// The hands of the clock that evicts, and of the one that takes samples.
  Slot hand_ = 0;
  std::uint64_t sampler_ = 0;
  std::uint64_t evicted_ = 0;

  /// The round looks for marks from the last round's limit up to its own.
  struct Round {
    Time from = kNoTime;
    Time until = kNoTime;
    std::uint32_t shard = kShards;
    std::size_t rows = 0;
  } round_;
};

}  // namespace stillwell::detail
