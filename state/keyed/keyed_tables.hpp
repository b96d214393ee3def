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
#include "state/format/key_space.hpp"
#include "state/job/plan.hpp"
#include "state/keyed/key_lookahead.hpp"
#include "state/keyed/row_buffer.hpp"
#include "state/keyed/slot_set.hpp"
#include "stillwell/core/key_index.hpp"
#include "stillwell/state/shards.hpp"

namespace stillwell::detail {

/// The numbers of keys, held rows and timers.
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

/// All per-key data in memory: one key index, and dense arrays ("parts"), each stored as a table.
class KeyedTables {
 public:
  /// Only `tracked` tables remember which keys have changed.
  KeyedTables(const Job& job, bool tracked);

  /// Adds an array. Call before adding any key. `label` names the array in error messages. A
  /// stage's array stores only the keys of that stage's space, up to the job's `max_state_size`.
  template <class Array>
  Array& add(std::unique_ptr<Array> array, std::uint32_t table, std::string label,
             const Stage* stage = nullptr) {
    Array& added = *array;
    parts_.push_back({std::move(array), table, std::move(label), space_index(stage)});
    return added;
  }

  /// As `add`, for an array of held rows or, with `of_timers`, of timers.
  RowBuffers& add_buffers(bool of_timers, std::uint32_t table, std::string label,
                          const Stage* stage = nullptr);
  [[nodiscard]] const std::vector<RowBuffers*>& held() const { return held_; }
  [[nodiscard]] const std::vector<RowBuffers*>& timers() const { return timers_; }

  /// Writes each key's slot, and adds the new ones to `created`. The keys count as changed.
  template <class Key>
  void find_slots(std::span<const Key> keys, Slot* slots, std::vector<Slot>& created) {
    if (!lookahead_.find(keys, slots)) {
      lookahead_.pause();
      index_.watch(&created);
      index_.intern_absent(keys, slots);
      index_.watch(nullptr);
    }
    lookahead_.resume();
    for (const Slot slot : created) assign_shard(slot);
    fit_to_index();
    if (!tracked_) return;
    created_count_ += created.size();
    for (const Slot slot : created) unstored_.insert(slot);
    note_changed({slots, keys.size()});
  }
  /// Speeds up `find_slots` for the parts of a large batch.
  [[nodiscard]] KeyLookahead& lookahead() { return lookahead_; }
  /// Returns a slot for a key that is about to be loaded.
  Slot admit(std::string_view key);
  /// Removes a key from memory only.
  void drop(Slot slot);
  void note_changed(std::span<const Slot> slots);
  /// Removes a key from memory and, at the next commit, from the store.
  void erase(Slot slot);
  /// As `erase`, for a key that is not in memory.
  void erase_stored(std::string_view key) { erased_.emplace(key); }
  /// Marks a key that may now be blank. `erase_blank_keys` erases the marked keys that are.
  void note_cleared(Slot slot) { cleared_.push_back(slot); }
  void erase_blank_keys();
  [[nodiscard]] bool may_have_blank_keys() const { return !cleared_.empty(); }
  /// Whether the key was erased, but the erasure is not yet durable.
  [[nodiscard]] bool was_erased(std::string_view key) const {
    return erased_.contains(key) || erasing_.contains(key);
  }

  [[nodiscard]] std::size_t parts() const { return parts_.size(); }
  SlotArray& part(std::size_t index) { return *parts_[index].array; }
  [[nodiscard]] Bucket bucket(std::size_t part, std::uint32_t shard) const {
    return {parts_[part].table, shard};
  }
  /// Whether the part stores held rows or, with `or_timers`, timers.
  [[nodiscard]] bool is_buffer(std::size_t part, bool or_timers) const;
  /// Serialises one part of one key. The result points into `archive`.
  std::string_view save(std::size_t part, Slot slot, OutputArchive& archive) const;
  /// Throws `InputError` if a stage's state of this size is past the job's limit.
  void check_size(std::size_t index, Slot slot, std::size_t size) const;
  void load(std::size_t part, Slot slot, std::string_view bytes);
  void reset(Slot slot);

  [[nodiscard]] std::uint32_t shard(Slot slot) const { return hashes_[slot] % kShards; }
  /// A hash of the key, which is the same in every process.
  [[nodiscard]] std::uint32_t hash(Slot slot) const { return hashes_[slot]; }
  [[nodiscard]] std::span<const std::uint32_t> hashes() const { return hashes_; }
  [[nodiscard]] KeyCounts counts() const;
  [[nodiscard]] KeyCounts counts(Slot slot) const;
  /// The approximate memory that the key uses, in bytes.
  [[nodiscard]] std::size_t memory(Slot slot);

  /// Appends the changes since the last call. Throws `InputError` for a state that is too large. If
  /// `threads` is not null and many keys have changed, serialises them in parallel.
  void take_changes(std::vector<Changes>& changes, ThreadPool* threads);
  /// Call when the changes from `take_changes` have become durable.
  void committed();
  [[nodiscard]] std::size_t changed_keys() const { return changed_count_; }
  /// Since the last `take_changes`: the number of keys that rows added, and the number erased.
  [[nodiscard]] std::size_t created_keys() const { return created_count_; }
  [[nodiscard]] std::size_t erased_keys() const { return erased_.size(); }

  // These are only for a job with a memory limit.
  [[nodiscard]] bool has_committed_keys() const {
    return index_.keys() > changed_count_ + committing_count_;
  }
  [[nodiscard]] bool is_committed(Slot slot) const {
    return !changed_.contains(slot) && !committing_.contains(slot);
  }
  /// Tests and clears the key's reference bit, which a commit of the key sets.
  bool take_recent(Slot slot);

  [[nodiscard]] const KeyIndex& index() const { return index_; }
  /// Orders keys by their texts.
  [[nodiscard]] bool is_before(Slot a, Slot b) const;
  /// Whether a key is in a stage's space.
  [[nodiscard]] bool is_key_of(const Stage& stage, Slot slot) const;
  /// The key's text in each key column.
  [[nodiscard]] std::vector<std::string> key(Slot slot) const;
  /// Formats the key for error messages.
  [[nodiscard]] std::string describe(Slot slot) const;

 private:
  struct Part {
    std::unique_ptr<SlotArray> array;
    std::uint32_t table;
    std::string label;
    /// An index in `spaces_`. Unset for a part that all spaces use.
    std::optional<std::size_t> space;

    [[nodiscard]] bool has(std::size_t key_space) const {
      return space.value_or(key_space) == key_space;
    }
  };

  [[nodiscard]] std::optional<std::size_t> space_index(const Stage* stage) const;
  [[nodiscard]] std::size_t space_index(std::string_view key) const {
    return spaces_.size() == 1 ? 0
                               : static_cast<std::size_t>(&space_of(spaces_, key) - spaces_.data());
  }
  void assign_shard(Slot slot);
  void fit_to_index();
  void save_changed(std::uint32_t first, std::uint32_t end, std::span<Changes> changes) const;

  const Job* job_;
  bool tracked_;
  std::vector<KeySpace> spaces_;
  KeyIndex index_;
  KeyLookahead lookahead_{index_};
  std::vector<Part> parts_;
  std::size_t fitted_ = 0;
  std::vector<RowBuffers*> held_;
  std::vector<RowBuffers*> timers_;
  LargeVector<std::uint32_t> hashes_;
  std::vector<Slot> cleared_;

  SlotSet changed_;
  std::size_t changed_count_ = 0;
  std::size_t created_count_ = 0;
  /// The keys that have never been written to the store.
  SlotSet unstored_;
  std::set<std::string, std::less<>> erased_;
  /// The changed and erased keys of the commit in flight.
  SlotSet committing_;
  std::size_t committing_count_ = 0;
  std::set<std::string, std::less<>> erasing_;
  SlotSet recent_;
};

}  // namespace stillwell::detail
