#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "state/pool.hpp"
#include "stillwell/core/any_operator.hpp"

namespace stillwell::detail {

/// One key's rows that wait at one place, each with a time, in the order in which they will leave.
class Hold {
 public:
  explicit Hold(Pool& pool) : entries_(&pool) {}

  [[nodiscard]] std::size_t size() const { return entries_.size() - head_; }
  [[nodiscard]] bool empty() const { return size() == 0; }
  [[nodiscard]] Time time(std::size_t i) const { return entries_[head_ + i].time; }
  /// Valid until it is erased.
  [[nodiscard]] std::string_view row(std::size_t i) const {
    const char* const block = entries_[head_ + i].block;
    std::size_t length = 0;
    std::memcpy(&length, block, sizeof length);
    return {block + sizeof length, length};
  }

  /// In a hold that is sorted by time: how many rows are no later than `time`.
  [[nodiscard]] std::size_t count_until(Time time) const;
  [[nodiscard]] bool contains(Time time) const {
    const std::size_t count = count_until(time);
    return count > 0 && this->time(count - 1) == time;
  }

  /// Hints that both ends, or the first so many rows, will soon be used.
  /// GCC drops a call that does nothing but prefetch, so they are inlined.
  [[gnu::always_inline]] void fetch_entries() const {
    if (empty()) return;
    __builtin_prefetch(&entries_[head_]);
    __builtin_prefetch(&entries_[head_ + (size() / 2)]);
    __builtin_prefetch(&entries_.back());
  }
  [[gnu::always_inline]] void fetch_rows(std::size_t count) const {
    for (const Entry& entry : std::span{entries_}.subspan(head_, std::min(count, size()))) {
      __builtin_prefetch(entry.block);
      __builtin_prefetch(entry.block + 64);
    }
  }

 private:
  friend class Holds;

  /// The block has a length and the row. It belongs to `Holds`.
  struct Entry {
    Time time;
    char* block;
  };

  void insert(std::size_t i, Entry entry);
  void erase(std::size_t i);

  /// The entries start at `head_`, so that either end changes cheaply.
  std::pmr::vector<Entry> entries_;
  std::uint32_t head_ = 0;
  bool drained_ = false;
};

/// Each key's hold at one place. The reorder buffer, the rows that wait for a look-ahead stage and
/// a map's timers are all kept this way.
class Holds final : public SlotArray {
 public:
  Holds() = default;
  Holds(const Holds&) = delete;
  Holds& operator=(const Holds&) = delete;
  ~Holds() override;

  const Hold& operator[](Slot slot) const { return holds_[slot]; }
  /// Of all keys.
  [[nodiscard]] std::size_t rows() const { return rows_; }
  /// No hold has ever been larger.
  [[nodiscard]] std::size_t largest() const { return largest_; }

  void insert(Slot slot, std::size_t i, Time time, std::string_view row);
  void push_back(Slot slot, Time time, std::string_view row) {
    insert(slot, holds_[slot].size(), time, row);
  }
  void erase(Slot slot, std::size_t i);

  /// Notes whether the key's last segment was ended by a drain, and returns what was noted before.
  bool set_drained(Slot slot, bool drained) {
    return std::exchange(holds_[slot].drained_, drained);
  }

  void resize(std::size_t slots) override;
  void reset(Slot slot) override;
  [[nodiscard]] bool is_blank(Slot slot) const override {
    return holds_[slot].empty() && !holds_[slot].drained_;
  }
  void save(Slot slot, OutputArchive& archive) const override;
  void load(Slot slot, InputArchive& archive) override;

 private:
  Pool pool_;
  LargeVector<Hold> holds_;
  std::size_t rows_ = 0;
  std::size_t largest_ = 0;
};

}  // namespace stillwell::detail
