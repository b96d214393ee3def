#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "stillwell/core/any_operator.hpp"

namespace stillwell::detail {

/// One key's rows that wait at one place, each with a time, in the order in which they will leave.
class Hold {
 public:
  [[nodiscard]] std::size_t size() const { return entries_.size() - head_; }
  [[nodiscard]] bool empty() const { return size() == 0; }
  [[nodiscard]] Time time(std::size_t i) const { return entries_[head_ + i].time; }
  /// Valid until the hold changes.
  [[nodiscard]] std::string_view row(std::size_t i) const {
    const Entry& entry = entries_[head_ + i];
    return {bytes_.view().data() + entry.offset, entry.size};
  }

  /// In a hold that is sorted by time: how many rows are no later than `time`.
  [[nodiscard]] std::size_t count_until(Time time) const;
  [[nodiscard]] bool contains(Time time) const {
    const std::size_t count = count_until(time);
    return count > 0 && this->time(count - 1) == time;
  }

 private:
  friend class Holds;

  struct Entry {
    Time time;
    std::size_t offset;
    std::size_t size;
  };

  void insert(std::size_t i, Time time, std::string_view row);
  void erase(std::size_t i);
  void compact();

  /// The entries start at `head_`, so that either end changes cheaply.
  std::vector<Entry> entries_;
  std::size_t head_ = 0;
  Buffer bytes_;
  std::size_t erased_bytes_ = 0;
  bool drained_ = false;
};

/// Each key's hold at one place. The reorder buffer, the rows that wait for a look-ahead stage and
/// a map's timers are all kept this way.
class Holds final : public SlotArray {
 public:
  const Hold& operator[](Slot slot) const { return holds_[slot]; }
  /// Of all keys.
  [[nodiscard]] std::size_t rows() const { return rows_; }
  /// No hold has ever been larger.
  [[nodiscard]] std::size_t largest() const { return largest_; }

  void insert(Slot slot, std::size_t i, Time time, std::string_view row);
  void push_back(Slot slot, Time time, std::string_view row) {
    insert(slot, holds_[slot].size(), time, row);
  }
  void erase(Slot slot, std::size_t i) {
    holds_[slot].erase(i);
    --rows_;
  }

  /// Notes whether the key's last segment was ended by a drain, and returns what was noted before.
  bool set_drained(Slot slot, bool drained) {
    return std::exchange(holds_[slot].drained_, drained);
  }

  void resize(std::size_t slots) override { holds_.resize(slots); }
  void reset(Slot slot) override;
  [[nodiscard]] bool is_blank(Slot slot) const override {
    return holds_[slot].empty() && !holds_[slot].drained_;
  }
  void save(Slot slot, OutputArchive& archive) const override;
  void load(Slot slot, InputArchive& archive) override;

 private:
  std::vector<Hold> holds_;
  std::size_t rows_ = 0;
  std::size_t largest_ = 0;
};

}  // namespace stillwell::detail
