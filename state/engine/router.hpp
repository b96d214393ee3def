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

/// Keeps a pipeline's workers, and says which has each shard. States are kept by slot, whoever has
/// them, so a shard changes hands by a change in this table alone.
class Router {
 public:
  Router(const Job& job, const KeyedTables& tables);

  /// Any thread may call these two. A rescale takes effect before the next batch.
  Rescaled rescale(WorkerCount count);
  [[nodiscard]] WorkerReport report() const;
  /// For the pipeline's thread: each shard's `worker`, and its `load`, as two lists.
  [[nodiscard]] Value shards() const;

  /// Takes up the changes. `waited` is the time since the last batch that had no backlog.
  void between_batches(Duration waited = {}) {
    if (is_automatic_.load(std::memory_order_relaxed)) follow_backlog(waited);
    if (has_changed_.load(std::memory_order_relaxed)) take_up();
  }
  [[nodiscard]] ThreadPool& threads() { return threads_; }
  [[nodiscard]] std::uint8_t worker_of(Slot slot) const {
    return active_.owners[tables_->shard(slot)];
  }

  /// Measures the load by a batch's rows, and now and then balances it.
  void note_rows(std::span<const Slot> slots, bool were_parallel);

 private:
  /// Its share of the recent rows. The lock must be held.
  [[nodiscard]] double load_of(std::uint32_t shard) const;
  using Clock = std::chrono::steady_clock;

  /// A shard's rows in the present window, and Boyer and Moore's vote for its most frequent key.
  struct Tally {
    std::uint32_t rows = 0;
    std::uint32_t votes = 0;
    Slot leader = 0;
  };

  void take_up();
  void follow_backlog(Duration waited);
  void end_window();
  [[nodiscard]] std::optional<WorkerReport::HotKey> find_hot_key() const;
  /// These need the lock.
  Rescaled resize(std::size_t count);
  Rescaled adopt(const Assignment& next);

  const KeyedTables* tables_;
  bool has_keys_;

  // Only the pipeline's thread uses these.
  ThreadPool threads_;
  Assignment active_;
  std::array<Tally, kShards> tallies_{};
  std::size_t counted_ = 0;
  std::uint64_t batches_ = 0;
  Clock::time_point watch_start_ = Clock::now();
  Duration waited_{};

  mutable std::mutex mutex_;
  Assignment wanted_;
  /// Each shard's share of the recent rows.
  ShardLoads loads_{};
  /// What reports show until the first window has ended.
  ShardLoads early_loads_{};
  std::uint64_t shards_moved_ = 0;
  std::optional<WorkerReport::HotKey> hot_key_;
  std::atomic<std::uint64_t> windows_ = 0;
  std::atomic<std::uint64_t> rows_spread_ = 0;
  std::atomic<bool> is_automatic_ = false;
  std::atomic<bool> has_changed_ = false;
};

}  // namespace stillwell::detail
