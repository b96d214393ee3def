#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <mutex>
#include <span>

#include "core/os/thread_pool.hpp"
#include "state/engine/balance.hpp"
#include "state/keyed/keyed_tables.hpp"
#include "stillwell/state/workers.hpp"

namespace stillwell::detail {

/// Assigns shards to workers, and owns the thread pool. States are stored by slot and not by
/// worker, so moving a shard changes only the assignment.
class Router {
 public:
  Router(const Job& job, const KeyedTables& tables);

  /// `rescale` and `report` are thread-safe. A rescale takes effect before the next batch.
  Rescaled rescale(WorkerCount count);
  [[nodiscard]] WorkerReport report() const;
  /// Each shard's `worker` and `load`, as two lists. Call only on the pipeline's thread.
  [[nodiscard]] Value shards() const;

  /// Applies pending changes. `waited` is the time spent without a backlog since the last batch.
  void between_batches(Duration waited = {}) {
    if (is_automatic_.load(std::memory_order_relaxed)) autoscale(waited);
    if (has_changed_.load(std::memory_order_relaxed)) apply_assignment();
  }
  [[nodiscard]] ThreadPool& threads() { return threads_; }
  void find_workers(std::span<const Slot> slots, std::uint8_t* workers) const;
  [[nodiscard]] std::uint8_t worker_of(Slot slot) const {
    return active_.owners[tables_->shard(slot)];
  }

  /// Adds a batch to the load statistics, and periodically rebalances the shards.
  void note_rows(std::span<const Slot> slots, bool were_parallel);

 private:
  /// The shard's share of the recent rows. Requires `mutex_`.
  [[nodiscard]] double load_of(std::uint32_t shard) const;
  using Clock = std::chrono::steady_clock;

  /// A shard's row count in the current window, and a Boyer-Moore majority vote on its keys.
  struct Tally {
    std::uint32_t rows = 0;
    std::uint32_t votes = 0;
    Slot leader = 0;
  };

  void apply_assignment();
  void autoscale(Duration waited);
  void end_window();
  [[nodiscard]] std::optional<WorkerReport::HotKey> find_hot_key() const;
  /// `resize` and `assign` require `mutex_`.
  Rescaled resize(std::size_t count);
  Rescaled assign(const Assignment& next);

  const KeyedTables* tables_;
  bool has_keys_;

  // Only the pipeline's thread uses these.
  ThreadPool threads_;
  Assignment active_;
  std::array<Tally, kShards> tallies_{};
  std::size_t counted_ = 0;
  std::uint64_t batches_ = 0;
  Clock::time_point period_start_ = Clock::now();
  Duration waited_{};

  mutable std::mutex mutex_;
  Assignment wanted_;
  /// Each shard's share of the recent rows.
  ShardLoads loads_{};
  /// The loads to report until the first window has ended.
  ShardLoads early_loads_{};
  std::uint64_t shards_moved_ = 0;
  std::optional<WorkerReport::HotKey> hot_key_;
  std::atomic<std::uint64_t> windows_ = 0;
  std::atomic<std::uint64_t> parallel_rows_ = 0;
  std::atomic<bool> is_automatic_ = false;
  std::atomic<bool> has_changed_ = false;
};

}  // namespace stillwell::detail
