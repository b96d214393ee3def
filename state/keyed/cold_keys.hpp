#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "state/keyed/bloom_filter.hpp"
#include "state/keyed/keyed_tables.hpp"
#include "state/store/pending_migration.hpp"
#include "stillwell/state/shards.hpp"

namespace stillwell::detail {

/// The keys that are in the store and not in memory: evicted, or not loaded since a restart.
///
/// A key that is not in memory is either new or cold. The store lookup that decides this is skipped
/// if the shard is fully loaded, or if the Bloom filter rules the key out.
class ColdKeys {
 public:
  /// `store` may be null, and must outlive this object.
  ColdKeys(const Job& job, KeyedTables& tables, const PendingMigration* store)
      : job_(&job), tables_(&tables), store_(store) {}

  /// Marks all of the store's keys as cold. `counts` are the store's totals.
  void start(const KeyCounts& counts);
  /// Sets the callback for each key that is loaded into memory.
  void watch(std::function<void(Slot)> loaded) { loaded_ = std::move(loaded); }
  /// Sets the callback for each key that is about to leave memory, and stay in the store.
  void watch_evictions(std::function<void(Slot)> evicted) { evicted_ = std::move(evicted); }
  /// Call when a commit has become durable.
  void committed() { snapshot_.reset(); }

  [[nodiscard]] const KeyCounts& counts() const { return counts_; }
  /// Whether a read has failed, and left keys in memory without all of their parts.
  [[nodiscard]] bool is_half_loaded() const { return !loading_.empty(); }
  [[nodiscard]] bool exist() const { return !resident_.all(); }

  /// Loads the keys in `slots` that the store has, with one read per worker, and removes them from
  /// `slots`. Returns the number of keys that were looked up.
  std::size_t fetch(std::vector<Slot>& slots, ThreadPool& threads);
  /// Loads a key that is not in memory from the caller's entries, by table, and not from the store.
  void adopt(std::string_view key,
             std::span<const std::pair<std::uint32_t, std::string_view>> entries);
  /// Erases the cold keys whose entry in a bucket matches, except those with held rows or timers.
  /// Returns the number erased.
  std::size_t erase_matching(Bucket bucket, const std::function<bool(std::string_view)>& matches);
  /// Visits a table's entries for the cold keys of one shard.
  void scan(Bucket bucket, const Snapshot::Visitor& visit) const;
  /// Loads all keys that have held rows, or with `or_timers` also those with timers.
  void load_waiting(bool or_timers);
  /// As above, for one shard. Appends the keys' slots to `loaded`.
  void load_waiting(std::uint32_t shard, bool or_timers, std::vector<Slot>& loaded);

  /// Whether some shard has not been scanned since the restart.
  [[nodiscard]] bool has_unscanned_shard() const { return next_unscanned_ < kShards; }
  /// Loads the next unscanned shard, or only adds its keys to the filter. Returns the bytes read.
  std::size_t scan_next_shard(bool load);

  /// Drops a key from memory. The key must have no uncommitted changes.
  void evict(Slot slot);
  /// Invalidates a key that was changed directly in the store. Pass the new totals to `recount`.
  void changed(std::string_view key);
  void recount(const KeyCounts& totals) {
    counts_ = totals;
    counts_ -= tables_->counts();
  }
  /// Calls `visit` if a cold key has an entry in a table, and loads nothing.
  void read(std::uint32_t table, std::string_view key,
            const std::function<void(std::string_view bytes)>& visit) const;

 private:
  [[nodiscard]] const Snapshot& snapshot() const;
  [[nodiscard]] bool may_have(std::string_view key, std::uint32_t shard) const;
  /// For a key that the store has: whether it is neither in memory nor erased.
  [[nodiscard]] bool is_cold(std::string_view key) const {
    return !tables_->index().find(key) && !tables_->was_erased(key);
  }
  /// Visits the keys of a shard that have held rows, or with `or_timers` also timers.
  void scan_waiting(std::uint32_t shard, bool or_timers,
                    const std::function<void(std::string_view)>& visit) const;
  [[nodiscard]] Buffer read_entries(const Snapshot& stored, std::span<const Slot> slots) const;
  void add_lookups(std::string_view key, std::uint32_t shard, std::vector<EntryKey>& lookups) const;
  BloomFilter& filter();
  void drop(Slot slot);
  void begin_loading(Slot slot);
  std::size_t fill(std::uint32_t shard, bool all);
  void end_loading();

  const Job* job_;
  KeyedTables* tables_;
  const PendingMigration* store_;
  /// A commit in flight changes no cold key, so the snapshot may or may not include that commit.
  mutable std::unique_ptr<Snapshot> snapshot_;
  std::function<void(Slot)> loaded_;
  std::function<void(Slot)> evicted_;
  KeyCounts counts_;

  /// The shards that are fully loaded.
  ShardSet resident_ = ShardSet{}.set();
  /// The cold keys of the shards before this one are in the filter.
  std::uint32_t next_unscanned_ = kShards;
  std::unique_ptr<BloomFilter> filter_;

  SlotSet is_loading_;
  std::vector<Slot> loading_;
  std::vector<Slot> queried_;
};

}  // namespace stillwell::detail
