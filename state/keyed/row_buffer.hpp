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

/// One key's queue of held rows, each with a time, in the order in which they will be released.
///
/// The rows are in an array, which is fastest for nearly sorted input. An insertion far from both
/// ends moves them to a balanced tree, until the buffer is next empty.
class RowBuffer {
 public:
  [[nodiscard]] std::size_t size() const { return end_ - head_; }
  [[nodiscard]] bool empty() const { return size() == 0; }
  [[nodiscard]] Time time(std::size_t i) const { return entry(i).time; }
  /// The result is valid until the row is erased.
  [[nodiscard]] std::string_view row(std::size_t i) const {
    const char* const block = entry(i).block;
    const Header header = header_of(block);
    return {block + sizeof header + (header.numbers * sizeof(double)), header.length};
  }
  /// The numbers that the row was inserted with. They are not saved, so a loaded row has none.
  [[nodiscard]] std::span<const double> numbers(std::size_t i) const {
    const char* const block = entry(i).block;
    return {reinterpret_cast<const double*>(block + sizeof(Header)), header_of(block).numbers};
  }

  /// The number of rows at or before `time`. The buffer must be sorted by time.
  [[nodiscard]] std::size_t count_until(Time time) const;
  [[nodiscard]] bool contains(Time time) const {
    const std::size_t count = count_until(time);
    return count > 0 && this->time(count - 1) == time;
  }

  /// Prefetch the entry array, or the first `count` rows. Inlining is forced because GCC drops a
  /// call that only prefetches.
  [[gnu::always_inline]] void prefetch_entries() const {
    if (empty() || is_tree_) return;
    __builtin_prefetch(&entries_[head_]);
    __builtin_prefetch(&entries_[head_ + (size() / 2)]);
    __builtin_prefetch(&entries_[end_ - 1]);
  }
  [[gnu::always_inline]] void prefetch_rows(std::size_t count) const {
    if (is_tree_) return;
    for (const Entry& entry : std::span{entries_ + head_, std::min(count, size())}) {
      __builtin_prefetch(entry.block);
      __builtin_prefetch(entry.block + 64);
    }
  }

 private:
  friend class RowBuffers;

  struct Header {
    std::uint32_t length;
    std::uint32_t numbers;

    [[nodiscard]] std::size_t block_size() const {
      return sizeof(Header) + (numbers * sizeof(double)) + length;
    }
  };

  static Header header_of(const char* block) {
    Header header{};
    std::memcpy(&header, block, sizeof header);
    return header;
  }

  /// `block` holds a header, the numbers and the row, and is owned by `RowBuffers`.
  struct Entry {
    Time time;
    char* block;
  };

  struct Tree;

  [[nodiscard]] const Entry& entry(std::size_t i) const {
    return is_tree_ ? tree_entry(i) : entries_[head_ + i];
  }
  [[nodiscard]] const Entry& tree_entry(std::size_t i) const;
  [[nodiscard]] std::size_t count_in_tree(Time time) const;
  void insert_in_tree(Entry entry, BlockPool& pool);
  void erase_from_tree(std::size_t i);
  void move_to_tree(BlockPool& pool);
  void insert(std::size_t i, Entry entry, BlockPool& pool);
  void erase(std::size_t i);
  void make_room(bool at_front, BlockPool& pool);
  void free_entries(BlockPool& pool) const;

  /// The array is allocated from a pool. Entries start at `head_`, so both ends change cheaply.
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

/// A `RowBuffer` for each key. Used for the reorder buffer, the rows that wait for a look-ahead
/// stage, and a map's timers.
class RowBuffers final : public SlotArray {
 public:
  RowBuffers();
  RowBuffers(const RowBuffers&) = delete;
  RowBuffers& operator=(const RowBuffers&) = delete;
  ~RowBuffers() override;

  /// As `StateArray::share`. The result lives as long as this object.
  RowBuffers& share();
  /// Whether a serialised buffer contains any rows.
  static bool has_rows(std::string_view bytes) { return bytes.size() > 2; }

  const RowBuffer& operator[](Slot slot) const { return shared_->buffers[slot]; }
  /// The total over all keys. No other thread may be modifying the buffers.
  [[nodiscard]] std::size_t rows() const;
  /// The largest size that any key's buffer has reached.
  [[nodiscard]] std::size_t largest() const {
    return shared_->largest.load(std::memory_order_relaxed);
  }

  /// Inserts into a buffer that is sorted by time, after any rows with the same time. `numbers` is
  /// a cache of what has been parsed from the row.
  void insert_by_time(Slot slot, Time time, std::string_view row,
                      std::span<const double> numbers = {}) {
    insert(slot, shared_->buffers[slot].count_until(time), time, row, numbers);
  }
  /// Appends a row. Do not mix with `insert_by_time` unless the rows are appended in time order.
  void push_back(Slot slot, Time time, std::string_view row) {
    insert(slot, shared_->buffers[slot].size(), time, row, {});
  }
  void erase(Slot slot, std::size_t i);
  /// Changes the time of a buffer's only row.
  void retime(Slot slot, Time time) {
    RowBuffer& buffer = shared_->buffers[slot];
    buffer.entries_[buffer.head_].time = time;
  }

  /// Records whether a drain ended the key's last segment, and returns the previous value.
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
  void insert(Slot slot, std::size_t i, Time time, std::string_view row,
              std::span<const double> numbers);

  std::shared_ptr<Shared> shared_;
  std::vector<std::unique_ptr<RowBuffers>> others_;
  BlockPool pool_;
  /// Rows inserted minus rows erased through this object. May wrap around.
  std::size_t rows_ = 0;
};

}  // namespace stillwell::detail
