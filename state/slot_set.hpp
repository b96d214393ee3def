#pragma once

#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

#include "stillwell/core/any_operator.hpp"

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

}  // namespace stillwell::detail
