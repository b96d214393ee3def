#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/data/convert.hpp"
#include "core/os/thread_pool.hpp"
#include "state/format/changes.hpp"
#include "state/job/plan.hpp"
#include "state/keyed/row_buffer.hpp"
#include "state/keyed/slot_set.hpp"
#include "stillwell/core/key_index.hpp"

namespace stillwell::detail {

/// How much there is of what is kept by key.
struct KeyCounts {
  std::uint64_t keys = 0;
  std::uint64_t held = 0;
  std::uint64_t timers = 0;

  [[nodiscard]] std::uint64_t waiting() const { return held + timers; }

  void operator+=(const KeyCounts& more) {
    *this = {keys + more.keys, held + more.held, timers + more.timers};
  }
  void operator-=(const KeyCounts& less) {
    *this = {keys - std::min(keys, less.keys), held - std::min(held, less.held),
             timers - std::min(timers, less.timers)};
  }
};

/// All that is in memory by key: one index, and dense arrays that each become a table of the store.
class KeyedTables {
 public:
  /// Only `tracked` tables remember which keys have changed.
  KeyedTables(const Job& job, bool tracked);

  /// Adds an array, before any key. `label` is for messages. Its states are held to the job's
  /// `max_state_size` if it is a stage's.
  template <class Array>
  Array& add(std::unique_ptr<Array> array, std::uint32_t table, std::string label) {
    Array& added = *array;
    parts_.push_back({std::move(array), table, std::move(label)});
    return added;
  }

  /// The same for an array in which rows wait, or else timers.
  RowBuffers& add_buffers(bool of_timers, std::uint32_t table, std::string label);
  [[nodiscard]] const std::vector<RowBuffers*>& held() const { return held_; }
  [[nodiscard]] const std::vector<RowBuffers*>& timers() const { return timers_; }

  /// Writes each key's slot, and adds the new ones to `created`. The keys count as changed.
  template <class Key>
  void find_slots(std::span<const Key> keys, Slot* slots, std::vector<Slot>& created) {
    index_.watch(&created);
    index_.intern(keys, slots);
    index_.watch(nullptr);
    for (const Slot slot : created) set_up(slot);
    fit_to_index();
    note_created(created);
    note_changed({slots, keys.size()});
  }
  /// A slot for a key that is about to be loaded.
  Slot admit(std::string_view key);
  /// Forgets a key that the store has.
  void drop(Slot slot);
  void note_changed(std::span<const Slot> slots);
  /// Forgets the key, in the store too.
  void erase(Slot slot);
  /// The same for a key that is in the store alone.
  void erase_stored(std::string_view key) { erased_.emplace(key); }
  /// Notes a key that may have nothing left, and erases those that indeed have not.
  void note_cleared(Slot slot) { cleared_.push_back(slot); }
  void erase_blank_keys();
  [[nodiscard]] bool may_have_blank_keys() const { return !cleared_.empty(); }
  /// Whether the key was erased, and the store may not know yet.
  [[nodiscard]] bool was_erased(std::string_view key) const {
    return erased_.contains(key) || erasing_.contains(key);
  }

  [[nodiscard]] std::size_t parts() const { return parts_.size(); }
  SlotArray& part(std::size_t index) { return *parts_[index].array; }
  [[nodiscard]] Bucket bucket(std::size_t part, std::uint32_t shard) const {
    return {parts_[part].table, shard};
  }
  /// Whether rows wait in the part, or with `or_timers` also timers.
  [[nodiscard]] bool is_buffer(std::size_t part, bool or_timers) const;
  /// One part of one key, in the archive's bytes.
  std::string_view save(std::size_t part, Slot slot, OutputArchive& archive) const;
  void load(std::size_t part, Slot slot, std::string_view bytes);
  void reset(Slot slot);

  [[nodiscard]] std::uint32_t shard(Slot slot) const { return shards_[slot]; }
  [[nodiscard]] KeyCounts counts() const;
  [[nodiscard]] KeyCounts counts(Slot slot) const;
  /// About how many bytes the key takes.
  [[nodiscard]] std::size_t memory(Slot slot);

  /// Adds what has changed since the last call. Throws `InputError` for a state that is too large.
  /// The crew, unless it is null, saves the states if there are many.
  void take_changes(std::vector<Changes>& changes, ThreadPool* threads);
  /// Those changes have become durable.
  void committed();
  [[nodiscard]] std::size_t changed_keys() const { return changed_count_; }
  /// How many have come into memory since then, and how many the store is to erase.
  [[nodiscard]] std::size_t created_keys() const { return created_count_; }
  [[nodiscard]] std::size_t erased_keys() const { return erased_.size(); }

  // These are only for a job with a memory limit.
  [[nodiscard]] bool has_committed_keys() const {
    return index_.keys() > changed_count_ + committing_count_;
  }
  [[nodiscard]] bool is_committed(Slot slot) const {
    return !changed_.contains(slot) && !committing_.contains(slot);
  }
  /// Whether the key was in a commit since this was last asked.
  bool take_recent(Slot slot);

  [[nodiscard]] const KeyIndex& index() const { return index_; }
  /// A text for each key column.
  [[nodiscard]] std::vector<std::string> key(Slot slot) const;
  /// The key as messages give it.
  [[nodiscard]] std::string describe(Slot slot) const;

 private:
  struct Part {
    std::unique_ptr<SlotArray> array;
    std::uint32_t table;
    std::string label;
  };

  void set_up(Slot slot);
  void fit_to_index();
  void note_created(std::span<const Slot> created);
  void save_changed(std::uint32_t first, std::uint32_t end, std::span<Changes> changes) const;
  void check_size(const Part& part, Slot slot, std::size_t size) const;

  const Job* job_;
  bool tracked_;
  KeyIndex index_;
  std::vector<Part> parts_;
  std::size_t fitted_ = 0;
  std::vector<RowBuffers*> held_;
  std::vector<RowBuffers*> timers_;
  LargeVector<std::uint16_t> shards_;
  std::vector<Slot> cleared_;

  SlotSet changed_;
  std::size_t changed_count_ = 0;
  std::size_t created_count_ = 0;
  /// The keys of which the store has never heard.
  SlotSet unstored_;
  std::set<std::string, std::less<>> erased_;
  /// The same for the commit that is on its way.
  SlotSet committing_;
  std::size_t committing_count_ = 0;
  std::set<std::string, std::less<>> erasing_;
  SlotSet recent_;
};

}  // namespace stillwell::detail
