#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include "state/keyed/working_state.hpp"

namespace stillwell::detail {

/// Decides which keys are in memory: loads keys after a restart, and evicts keys to stay within the
/// job's `memory_limit`.
class KeyCache {
 public:
  KeyCache(const Job& job, WorkingState& working, ThreadPool& threads)
      : job_(&job), working_(&working), threads_(&threads) {}

  /// Loads a small store whole, and the first few shards of a larger one.
  void start();
  /// Loads the keys in `created` that are cold rather than new, and removes them from `created`.
  void fetch(std::vector<Slot>& created, std::size_t rows);

  /// Visits the shards in turn, at a rate set by the input, and erases the cold keys whose `mark`
  /// is before `limit`. The undo log must be empty.
  void expire(Time limit);

  /// Whether more keys are in memory than fit, and some of them can be evicted.
  [[nodiscard]] bool can_evict();
  /// Only committed keys can be evicted, and a commit's copies need memory too.
  [[nodiscard]] bool needs_commit() const {
    return working_->tables.changed_keys() + working_->tables.erased_keys() > capacity_ / 4;
  }
  /// Evicts keys until the rest fit, if possible. The undo log must be empty.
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
  std::size_t last_keys_ = 0;
  std::size_t sampled_bytes_ = 0;
  /// The scan budget in bytes. Point lookups add their own cost to it.
  std::int64_t scan_budget_ = 0;
  /// The hand of the CLOCK eviction algorithm, and the state of the size sampler.
  Slot hand_ = 0;
  std::uint64_t sampler_ = 0;

  /// The sequence number at the last call of `expire`, and the limit at each shard's last turn.
  std::uint64_t expired_at_ = 0;
  std::vector<Time> last_limit_ = std::vector<Time>(kShards, kNoTime);
};

}  // namespace stillwell::detail
