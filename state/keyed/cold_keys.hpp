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
/// A key that is not in memory may be new or cold. Asking the store settles that, and is spared for
/// a shard that is whole in memory, or whose cold keys are all in the filter.
class ColdKeys {
 public:
  /// Picks entries of one of the tables' parts, by their bytes.
  struct Choice {
    std::size_t part;
    std::function<bool(std::string_view)> wants;
  };

  /// The store, if there is one, must outlive it.
  ColdKeys(const Job& job, KeyedTables& tables, const PendingMigration* store)
      : job_(&job), tables_(&tables), store_(store) {}

  /// All of the store's keys are cold, and there are so many.
  void start(const KeyCounts& counts);
  /// `loaded` is told of each key that comes into memory.
  void watch(std::function<void(Slot)> loaded) { loaded_ = std::move(loaded); }
  /// A commit has become durable.
  void committed() { snapshot_.reset(); }

  [[nodiscard]] const KeyCounts& counts() const { return counts_; }
  /// Whether a read has failed, and left keys in memory without all of their parts.
  [[nodiscard]] bool is_half_loaded() const { return !loading_.empty(); }
  [[nodiscard]] bool exist() const { return !whole_.all(); }

  /// Loads those of the slots' keys that the store has, in one read for each worker, and leaves the
  /// others in the list. Returns how many it had to ask for.
  std::size_t fetch(std::vector<Slot>& slots, ThreadPool& threads);
  /// Erases the chosen keys of a shard, but for those with held rows or timers. Returns how many.
  std::size_t erase_chosen(std::uint32_t shard, const Choice& choice);
  /// Loads all keys that have held rows, or with `or_timers` also those with timers.
  void load_waiting(bool or_timers);
  /// The same for one shard. Adds the keys' slots to `loaded`.
  void load_waiting(std::uint32_t shard, bool or_timers, std::vector<Slot>& loaded);

  /// Whether some shard's keys have not been seen since the restart.
  [[nodiscard]] bool has_unseen_shard() const { return unseen_ < kShards; }
  /// Loads all of the next such shard, or else only notes its keys. Returns the entries' size.
  std::size_t see_next_shard(bool load);

  /// Drops a key from memory. The store must have it as it is.
  void evict(Slot slot);
  /// The store has a key otherwise than memory has, or than was known. It then has so many in all.
  void changed(std::string_view key);
  void recount(std::uint64_t keys) {
    counts_.keys = keys - std::min<std::uint64_t>(keys, tables_->index().keys());
  }
  /// Calls `visit(part, bytes)` for a key's stored parts, and loads nothing.
  void read(std::string_view key, const Snapshot::Found& visit) const;

 private:
  [[nodiscard]] const Snapshot& snapshot() const;
  [[nodiscard]] bool may_have(std::string_view key, std::uint32_t shard) const;
  /// A key that the store has is cold, unless it is in memory or was erased.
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
  /// A commit that is on its way changes no cold key, so it does not matter whether this has it.
  mutable std::unique_ptr<Snapshot> snapshot_;
  std::function<void(Slot)> loaded_;
  KeyCounts counts_;

  ShardSet whole_ = ShardSet{}.set();
  /// The cold keys of the shards before this one are in the filter.
  std::uint32_t unseen_ = kShards;
  std::unique_ptr<BloomFilter> filter_;

  SlotSet is_loading_;
  std::vector<Slot> loading_;
  std::vector<Slot> asked_;
};

}  // namespace stillwell::detail
