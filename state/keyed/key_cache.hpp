#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include "state/keyed/working_state.hpp"

namespace stillwell::detail {

/// Decides which keys are in memory: it loads them after a restart, and evicts cold ones to keep
/// the job's `memory_limit`.
class KeyCache {
 public:
  KeyCache(const Job& job, WorkingState& working, ThreadPool& threads)
      : job_(&job), working_(&working), threads_(&threads) {}

  /// Loads a small store whole, and the first few shards of a larger one.
  void start();
  /// Loads the batch's keys that are cold, and takes them out of `created`.
  void fetch(std::vector<Slot>& created, std::size_t rows);

  /// Goes round the shards, in step with the rows, and erases the cold keys whose mark is before
  /// `limit`. Nothing may be left to undo.
  void expire(Time limit);

  /// Whether there are more keys in memory than fit, and some of them can go.
  [[nodiscard]] bool can_evict();
  /// Only committed keys can be evicted, and a commit's copies need memory too.
  [[nodiscard]] bool needs_commit() const {
    return working_->tables.changed_keys() + working_->tables.erased_keys() > capacity_ / 4;
  }
  /// No journal may refer to any slot.
  void evict();

 private:
  void estimate_capacity();

  const Job* job_;
  WorkingState* working_;
  ThreadPool* threads_;
  /// How many keys fit in the limit, and what has happened since that was last estimated.
  std::size_t capacity_ = std::numeric_limits<std::size_t>::max();
  double key_bytes_ = 0;
  std::size_t rows_since_ = 0;
  std::size_t keys_then_ = 0;
  std::size_t sampled_bytes_ = 0;
  /// The bytes that may be scanned, because single reads have cost as much.
  std::int64_t credit_ = 0;
  /// The hands of the clock that evicts, and of the one that takes samples.
  Slot hand_ = 0;
  std::uint64_t sampler_ = 0;

  /// The sequence number at the last call of `expire`, and the limit at each shard's last turn.
  std::uint64_t expired_at_ = 0;
  std::vector<Time> swept_ = std::vector<Time>(kShards, kNoTime);
};

}  // namespace stillwell::detail
