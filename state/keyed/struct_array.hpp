#pragma once

#include "stillwell/core/any_operator.hpp"

namespace stillwell::detail {

/// A plain struct for each key, which is not stored while it has its default value.
template <class T>
class StructArray final : public SlotArray {
 public:
  T& operator[](Slot slot) { return all_[slot]; }

  void resize(std::size_t slots) override {
    make_room(all_, slots);
    all_.resize(slots);
  }
  /// Includes an allowance for the key's entries in the idle and expiry `StaleKeys`.
  [[nodiscard]] std::size_t memory(Slot /*slot*/) override { return 2 * sizeof(T); }
  void reset(Slot slot) override { all_[slot] = {}; }
  [[nodiscard]] Plain plain() override { return plain_of(all_); }
  [[nodiscard]] bool is_blank(Slot slot) const override { return all_[slot] == T{}; }
  void save(Slot slot, OutputArchive& archive) const override { archive(all_[slot]); }
  void load(Slot slot, InputArchive& archive) override { archive(all_[slot]); }

 private:
  LargeVector<T> all_;
};

}  // namespace stillwell::detail
