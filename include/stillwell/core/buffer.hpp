#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <memory>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace stillwell::detail {

/// `memcpy`, without a call for up to 32 bytes, which is the size of most cells and many rows.
[[gnu::always_inline]] inline void copy_bytes(char* to, const void* source, std::size_t count) {
  const char* const from = static_cast<const char*>(source);
  const auto copy_ends = [&](std::size_t width) __attribute__((always_inline)) {
    std::memcpy(to, from, width);
    std::memcpy(to + count - width, from + count - width, width);
  };
  if (count > 32) {
    std::memcpy(to, from, count);
  } else if (count >= 16) {
    copy_ends(16);
  } else if (count >= 8) {
    copy_ends(8);
  } else if (count >= 4) {
    copy_ends(4);
  } else if (count > 0) {
    to[count / 2] = from[count / 2];
    copy_ends(1);
  }
}

/// A growable byte buffer. Unlike `std::string`, it appends inline and does not zero new capacity.
class Buffer {
 public:
  Buffer() = default;
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  Buffer(Buffer&& other) noexcept { *this = std::move(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    data_ = std::move(other.data_);
    size_ = std::exchange(other.size_, 0);
    capacity_ = std::exchange(other.capacity_, 0);
    return *this;
  }
  ~Buffer() = default;

  /// Returns space for `count` bytes past the end. Call `advance` to keep the bytes written there.
  char* reserve(std::size_t count) {
    if (capacity_ - size_ < count) grow(count);
    return data_.get() + size_;
  }
  void advance(std::size_t count) { size_ += count; }

  void append(const void* bytes, std::size_t count) {
    copy_bytes(reserve(count), bytes, count);
    size_ += count;
  }
  void append(std::string_view bytes) { append(bytes.data(), bytes.size()); }
  void append(char byte) {
    *reserve(1) = byte;
    ++size_;
  }

  void drop_front(std::size_t count);
  void truncate(std::size_t size) { size_ = size; }
  void clear() { size_ = 0; }

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::string_view view() const { return {data_.get(), size_}; }

 private:
  void grow(std::size_t count);

  std::unique_ptr<char[]> data_;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

/// Owns copies of strings. Their addresses are stable until `clear`, even if the arena is moved.
class Arena {
 public:
  std::string_view keep(std::string_view text) {
    if (blocks_.empty() || text.size() > room_) add_block(text.size());
    Buffer& block = blocks_.back();
    block.append(text);
    room_ -= text.size();
    return block.view().substr(block.size() - text.size());
  }
  /// Replaces each view with one of a copy.
  void keep_all(std::span<std::string_view> texts);
  void clear();

  /// The total length of the stored strings.
  [[nodiscard]] std::size_t size() const {
    return blocks_.empty() ? 0 : full_ + blocks_.back().size();
  }

 private:
  void add_block(std::size_t least);

  std::vector<Buffer> blocks_;
  /// The bytes in all blocks but the last, and the free space in the last.
  std::size_t full_ = 0;
  std::size_t room_ = 0;
};

/// With `reuse`, a few freed blocks are cached for later requests of the same size. Every call
/// allocates result arrays, and zeroing a page costs the kernel as much as a cheap operator.
void* allocate_large(std::size_t bytes, bool reuse);
void free_large(void* memory, std::size_t bytes, bool reuse) noexcept;
/// Releases the whole huge pages within the first `bytes` bytes. Their content is lost.
void discard_large(void* memory, std::size_t bytes) noexcept;

/// Puts large arrays on huge pages: with a million keys, a TLB miss costs as much as the update.
/// Like `new T`, and unlike `std::allocator`, it leaves numbers uninitialised.
template <class T>
struct LargeAllocator {
  static_assert(alignof(T) <= alignof(std::max_align_t));
  using value_type = T;
  static constexpr bool kReuseBlocks = std::is_same_v<T, double>;

  LargeAllocator() = default;
  template <class U>
  LargeAllocator(const LargeAllocator<U>& /*other*/) {}

  T* allocate(std::size_t count) {
    return static_cast<T*>(allocate_large(count * sizeof(T), kReuseBlocks));
  }
  void deallocate(T* memory, std::size_t count) noexcept {
    free_large(memory, count * sizeof(T), kReuseBlocks);
  }
  template <class U>
    requires std::is_arithmetic_v<U>
  void construct(U* /*place*/) noexcept {}
  bool operator==(const LargeAllocator&) const = default;
};

/// A vector that may hold millions of elements. `resize` leaves new numbers uninitialised.
template <class T>
using LargeVector = std::vector<T, LargeAllocator<T>>;

/// Storage for the small buffers of many keys, side by side on huge pages. It saves an allocation
/// for each key and a TLB miss for each row. Nothing is freed until the slab is destroyed.
class Slab {
 public:
  template <class T>
    requires std::is_trivially_copyable_v<T> && (alignof(T) <= sizeof(double))
  T* take(std::size_t count) {
    const std::size_t words = ((count * sizeof(T)) + sizeof(double) - 1) / sizeof(double);
    if (words > room_) add_block(words);
    room_ -= words;
    taken_ += words * sizeof(double);
    return reinterpret_cast<T*>(std::exchange(next_, next_ + (words * sizeof(double))));
  }

  /// The bytes handed out so far.
  [[nodiscard]] std::size_t taken() const { return taken_; }

 private:
  void add_block(std::size_t least_words);

  std::vector<LargeVector<char>> blocks_;
  char* next_ = nullptr;
  std::size_t taken_ = 0;
  std::size_t room_ = 0;
};

/// Reserves capacity for `count` elements, as `resize` would. It frees the old storage piece by
/// piece while copying, so that growth does not double peak memory.
template <class T>
void make_room(LargeVector<T>& array, std::size_t count) {
  if constexpr (std::is_trivially_copyable_v<T>) {
    constexpr std::size_t kPiece = 1 + ((std::size_t{2} << 20) / sizeof(T));
    if (count <= array.capacity() || array.size() < kPiece) return;
    LargeVector<T> larger;
    larger.reserve(std::max(count, 2 * array.size()));
    while (larger.size() < array.size()) {
      const T* const first = array.data() + larger.size();
      larger.insert(larger.end(), first, first + std::min(kPiece, array.size() - larger.size()));
      detail::discard_large(array.data(), larger.size() * sizeof(T));
    }
    array = std::move(larger);
  }
}

}  // namespace stillwell::detail
