#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>

#include "stillwell/core/buffer.hpp"
#include "stillwell/core/fields.hpp"

namespace stillwell {

/// A ring buffer, indexed and stored oldest first. It never shrinks, so a warm key never allocates.
template <class T>
class Ring {
 public:
  using value_type = T;

  Ring() = default;
  Ring(const Ring& other) { *this = other; }
  Ring(Ring&& other) noexcept { swap(other); }
  ~Ring() { release(); }

  Ring& operator=(const Ring& other) {
    if (this == &other) return *this;
    assign(other.size());
    copy_items(other);
    return *this;
  }

  /// Borrowed storage stays with this ring if the items fit, so the slot's next key reuses it.
  Ring& operator=(Ring&& other) noexcept {
    if (is_borrowed_ && other.size_ <= capacity_) {
      if (this != &other) copy_items(other);
    } else {
      Ring{std::move(other)}.swap(*this);
    }
    return *this;
  }

  /// Takes the first storage of an empty ring from a slab, which must outlive the ring.
  void borrow(detail::Slab& slab, std::size_t limit) {
    if (capacity_ > 0) return;
    capacity_ = static_cast<std::uint32_t>(next_capacity(limit));
    items_ = slab.take<T>(capacity_);
    is_borrowed_ = true;
  }

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  const T& operator[](std::size_t i) const { return items_[index_of(i)]; }
  [[nodiscard]] const T& front() const { return items_[head_]; }
  [[nodiscard]] const T& back() const { return (*this)[size_ - 1]; }
  T& back() { return items_[index_of(size_ - 1)]; }

  /// `limit` is the ring's maximum size. No capacity is reserved beyond it.
  void push_back(T item, std::size_t limit) {
    if (size_ == capacity_) grow(limit);
    items_[index_of(size_++)] = item;
  }

  T pop_front() {
    const T item = items_[head_];
    head_ = static_cast<std::uint32_t>(index_of(1));
    --size_;
    return item;
  }

  /// Prefetches the position of the next `push_back`.
  void prefetch() const { __builtin_prefetch(items_ + index_of(size_), 1); }

  T pop_back() { return items_[index_of(--size_)]; }
  void clear() { head_ = size_ = 0; }

  template <class Test>
  [[nodiscard]] bool all_of(Test holds) const {
    for (std::size_t i = 0; i < size_; ++i) {
      if (!holds((*this)[i])) return false;
    }
    return true;
  }

  [[nodiscard]] bool is_sorted() const {
    for (std::size_t i = 1; i < size_; ++i) {
      if ((*this)[i] < (*this)[i - 1]) return false;
    }
    return true;
  }

  /// The items as an array. Only for a ring that has never had a `pop_front`.
  [[nodiscard]] std::span<T> array() { return {items_, size_}; }
  [[nodiscard]] std::span<const T> array() const { return {items_, size_}; }

  /// Replaces the contents with `size` items, which the caller then fills in.
  std::span<T> assign(std::size_t size) {
    clear();
    if (size > capacity_) reallocate(size);
    size_ = static_cast<std::uint32_t>(size);
    return array();
  }

 private:
  [[nodiscard]] std::size_t index_of(std::size_t i) const {
    const std::size_t at = head_ + i;
    return at < capacity_ ? at : at - capacity_;
  }

  [[nodiscard]] std::size_t next_capacity(std::size_t limit) const {
    constexpr std::size_t kAtOnce = 32;
    constexpr std::size_t kFirst = 16;
    return std::max(size() + 1, limit <= kAtOnce ? limit : std::clamp(2 * size(), kFirst, limit));
  }

  [[gnu::noinline]] void grow(std::size_t limit) { reallocate(next_capacity(limit)); }

  void reallocate(std::size_t capacity) {
    auto items = std::make_unique_for_overwrite<T[]>(capacity);
    for (std::size_t i = 0; i < size_; ++i) items[i] = (*this)[i];
    release();
    items_ = items.release();
    capacity_ = static_cast<std::uint32_t>(capacity);
    head_ = 0;
    is_borrowed_ = false;
  }

  void copy_items(const Ring& other) {
    head_ = 0;
    size_ = other.size_;
    for (std::size_t i = 0; i < size_; ++i) items_[i] = other[i];
  }

  void release() noexcept {
    if (!is_borrowed_) delete[] items_;
  }

  void swap(Ring& other) noexcept {
    std::swap(items_, other.items_);
    std::swap(capacity_, other.capacity_);
    std::swap(head_, other.head_);
    std::swap(size_, other.size_);
    std::swap(is_borrowed_, other.is_borrowed_);
  }

  T* items_ = nullptr;
  std::uint32_t capacity_ = 0;
  std::uint32_t head_ = 0;
  std::uint32_t size_ = 0;
  bool is_borrowed_ = false;
};

}  // namespace stillwell
