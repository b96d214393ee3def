#pragma once

#include <bit>
#include <cstdint>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "state/hold.hpp"
#include "state/keys.hpp"
#include "state/plan.hpp"
#include "stillwell/core/key_index.hpp"
#include "stillwell/state/store.hpp"

namespace stillwell::detail {

/// A set of slots.
class SlotSet {
 public:
  void resize(std::size_t slots) { words_.resize((slots + 63) / 64); }
  void make_room(Slot slot) {
    if (slot / 64 >= words_.size()) words_.resize((slot / 64) + 1);
  }
  [[nodiscard]] bool contains(Slot slot) const { return (words_[slot / 64] & bit(slot)) != 0; }
  /// False if it was there. Testing first spares that case a store, which the next row might have
  /// to wait for.
  bool insert(Slot slot) {
    if (contains(slot)) return false;
    words_[slot / 64] |= bit(slot);
    return true;
  }
  void erase(Slot slot) { words_[slot / 64] &= ~bit(slot); }

  /// Takes out every slot, in order, and calls `visit` with it.
  template <class Visit>
  void drain(const Visit& visit) {
    for (std::size_t word = 0; word < words_.size(); ++word) {
      for (auto bits = std::exchange(words_[word], 0); bits != 0; bits &= bits - 1) {
        visit(static_cast<Slot>(word * 64) + static_cast<Slot>(std::countr_zero(bits)));
      }
    }
  }

 private:
  static std::uint64_t bit(Slot slot) { return std::uint64_t{1} << (slot % 64); }

  std::vector<std::uint64_t> words_;
};

/// All that is kept by key: one index, and dense arrays that each become a table of the store.
class Tables {
 public:
  /// Only `tracked` tables remember which keys have changed.
  Tables(const Job& job, bool tracked);

  /// Adds an array, before any key. `label` is for messages. Its states are held to the job's
  /// `max_state_size` if it is a stage's.
  template <class Array>
  Array& add(std::unique_ptr<Array> array, std::uint32_t table, std::string label) {
    Array& added = *array;
    parts_.push_back({std::move(array), table, std::move(label)});
    return added;
  }

  /// Each row's slot, valid until the next call. The keys count as changed.
  const Slot* find_slots(const Keys& keys, std::size_t begin, std::size_t count);
  void note_changed(std::span<const Slot> slots);
  /// Forgets the key, in the store too.
  void erase(Slot slot);
  /// Notes a key that may have nothing left, and erases those that indeed have not.
  void note_cleared(Slot slot) { cleared_.push_back(slot); }
  void erase_blank_keys();

  [[nodiscard]] std::size_t parts() const { return parts_.size(); }
  SlotArray& part(std::size_t index) { return *parts_[index].array; }
  /// One part of one key, in the archive's bytes.
  std::string_view save(std::size_t part, Slot slot, OutputArchive& archive) const;
  void reset(Slot slot);

  /// Adds what has changed since the last call. Throws `InputError` for a state that is too large.
  void take_changes(std::vector<Changes>& changes);
  void load(const Snapshot& snapshot);

  KeyIndex& index() { return index_; }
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

  void fit_to_index();
  void check_size(const Part& part, Slot slot, std::size_t size) const;

  const Job* job_;
  bool tracked_;
  KeyIndex index_;
  std::vector<Part> parts_;
  std::size_t fitted_ = 0;
  std::vector<Slot> slots_;
  std::vector<Slot> cleared_;

  SlotSet changed_;
  std::size_t changed_count_ = 0;
  std::set<std::string> erased_;
};

}  // namespace stillwell::detail
