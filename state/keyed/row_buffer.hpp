#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "core/os/block_pool.hpp"
#include "stillwell/core/any_operator.hpp"

namespace stillwell::detail {

/// One key's rows that wait at one place, each with a time, in the order in which they will leave.
///
/// They are in an array, which is quickest while rows come nearly in order. If one has to go far
/// from both of its ends, they move to a balanced tree, until the hold is next empty.
class RowBuffer {
 public:
  [[nodiscard]] std::size_t size() const { return end_ - head_; }
  [[nodiscard]] bool empty() const { return size() == 0; }
  [[nodiscard]] Time time(std::size_t i) const { return entry(i).time; }
  /// Valid until it is erased.
  [[nodiscard]] std::string_view row(std::size_t i) const {
    const char* const block = entry(i).block;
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
    if (empty() || is_tree_) return;
    __builtin_prefetch(&entries_[head_]);
    __builtin_prefetch(&entries_[head_ + (size() / 2)]);
    __builtin_prefetch(&entries_[end_ - 1]);
  }
  [[gnu::always_inline]] void fetch_rows(std::size_t count) const {
    if (is_tree_) return;
    for (const Entry& entry : std::span{entries_ + head_, std::min(count, size())}) {
      __builtin_prefetch(entry.block);
      __builtin_prefetch(entry.block + 64);
    }
  }

 private:
  friend class RowBuffers;

  /// The block has a length and the row. It belongs to `RowBuffers`.
  struct Entry {
    Time time;
    char* block;
  };

  struct Tree;

  [[nodiscard]] const Entry& entry(std::size_t i) const {
    return is_tree_ ? tree_entry(i) : entries_[head_ + i];
  }
  [[nodiscard]] const Entry& tree_entry(std::size_t i) const;
  void move_to_tree(BlockPool& pool);
  void insert(std::size_t i, Entry entry, BlockPool& pool);
  void erase(std::size_t i);
  void make_room(bool at_front, BlockPool& pool);
  void free_entries(BlockPool& pool) const;

  /// From a pool. They start at `head_`, so that either end changes cheaply.
  union {
    Entry* entries_ = nullptr;
    Tree* tree_;
  };
  std::uint32_t head_ = 0;
  std::uint32_t end_ = 0;
  std::uint32_t capacity_ = 0;
  bool drained_ = false;
  bool is_tree_ = false;
};

/// Each key's hold at one place. The reorder buffer, the rows that wait for a look-ahead stage and
/// a map's timers are all kept this way.
class RowBuffers final : public SlotArray {
 public:
  RowBuffers();
  RowBuffers(const RowBuffers&) = delete;
  RowBuffers& operator=(const RowBuffers&) = delete;
  ~RowBuffers() override;

  /// As `StateArray::share`. It lasts as long as this object.
  RowBuffers& share();
  /// Whether a hold's stored bytes have any rows.
  static bool has_rows(std::string_view bytes) { return bytes.size() > 2; }

  const RowBuffer& operator[](Slot slot) const { return shared_->buffers[slot]; }
  /// Of all keys. No other thread may be at work.
  [[nodiscard]] std::size_t rows() const;
  /// No hold has ever been larger.
  [[nodiscard]] std::size_t largest() const {
    return shared_->largest.load(std::memory_order_relaxed);
  }

  /// Into a hold that is sorted by time, after any rows of that time.
  void insert_by_time(Slot slot, Time time, std::string_view row) {
    insert(slot, shared_->buffers[slot].count_until(time), time, row);
  }
  /// Only into a hold that gets all of its rows in this way.
  void push_back(Slot slot, Time time, std::string_view row) {
    insert(slot, shared_->buffers[slot].size(), time, row);
  }
  void erase(Slot slot, std::size_t i);

  /// Notes whether the key's last segment was ended by a drain, and returns what was noted before.
  bool set_drained(Slot slot, bool drained) {
    return std::exchange(shared_->buffers[slot].drained_, drained);
  }

  void resize(std::size_t slots) override;
  void reset(Slot slot) override;
  [[nodiscard]] bool is_blank(Slot slot) const override {
    return shared_->buffers[slot].empty() && !shared_->buffers[slot].drained_;
  }
  void save(Slot slot, OutputArchive& archive) const override;
  void load(Slot slot, InputArchive& archive) override;
  [[nodiscard]] std::size_t memory(Slot slot) override;

 private:
  struct Shared {
    BlockPool::Depot depot;
    LargeVector<RowBuffer> buffers;
    std::atomic<std::size_t> largest = 0;
  };

  explicit RowBuffers(std::shared_ptr<Shared> shared);
  void insert(Slot slot, std::size_t i, Time time, std::string_view row);

  std::shared_ptr<Shared> shared_;
  std::vector<std::unique_ptr<RowBuffers>> others_;
  BlockPool pool_;
  /// Those added here, less those erased here. It may wrap around.
  std::size_t rows_ = 0;
};

}  // namespace stillwell::detail
