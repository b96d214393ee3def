#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

#include "stillwell/core/any_operator.hpp"

namespace stillwell::detail {

/// A set of slots, as a bitmap.
class SlotSet {
 public:
  void resize(std::size_t slots) { words_.resize((slots + 63) / 64); }
  void make_room(Slot slot) {
    if (slot / 64 >= words_.size()) words_.resize((slot / 64) + 1);
  }
  [[nodiscard]] bool contains(Slot slot) const { return (words_[slot / 64] & bit(slot)) != 0; }
  /// Returns false if already present. Testing first avoids a store that could stall the next row.
  bool insert(Slot slot) {
    if (contains(slot)) return false;
    words_[slot / 64] |= bit(slot);
    return true;
  }
  void erase(Slot slot) { words_[slot / 64] &= ~bit(slot); }

  void clear() { std::ranges::fill(words_, 0); }

  /// Visits the slots in increasing order.
  template <class Visit>
  void for_each(const Visit& visit) const {
    for (std::size_t word = 0; word < words_.size(); ++word) {
      for (auto bits = words_[word]; bits != 0; bits &= bits - 1) {
        visit(static_cast<Slot>(word * 64) + static_cast<Slot>(std::countr_zero(bits)));
      }
    }
  }

 private:
  static std::uint64_t bit(Slot slot) { return std::uint64_t{1} << (slot % 64); }

  std::vector<std::uint64_t> words_;
};

}  // namespace stillwell::detail
