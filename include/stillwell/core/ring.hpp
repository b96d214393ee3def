#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "stillwell/core/fields.hpp"

namespace stillwell {

/// A ring buffer, indexed and stored oldest first. It never shrinks, so a warm key never allocates.
template <class T>
class Ring {
 public:
  using value_type = T;

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  const T& operator[](std::size_t i) const { return items_[index_of(i)]; }
  [[nodiscard]] const T& front() const { return items_[head_]; }
  [[nodiscard]] const T& back() const { return (*this)[size_ - 1]; }
  T& back() { return items_[index_of(size_ - 1)]; }

  /// `limit` is the ring's maximum size. No capacity is reserved beyond it.
  void push_back(T item, std::size_t limit) {
    if (size_ == items_.size()) grow(limit);
    items_[index_of(size_++)] = item;
  }

  T pop_front() {
    const T item = items_[head_];
    head_ = static_cast<std::uint32_t>(index_of(1));
    --size_;
    return item;
  }

  /// Prefetches the position of the next `push_back`.
  void prefetch() const { __builtin_prefetch(items_.data() + index_of(size_), 1); }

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

  /// Replaces the contents with `size` items, which the caller then fills in.
  std::span<T> assign(std::size_t size) {
    items_.resize(size);
    head_ = 0;
    size_ = static_cast<std::uint32_t>(size);
    return items_;
  }

 private:
  [[nodiscard]] std::size_t index_of(std::size_t i) const {
    const std::size_t at = head_ + i;
    return at < items_.size() ? at : at - items_.size();
  }

  [[gnu::noinline]] void grow(std::size_t limit) {
    constexpr std::size_t kAtOnce = 32;
    const std::size_t room = limit <= kAtOnce ? limit : std::min(limit, (2 * size()) + 8);
    std::vector<T> items(std::max(size() + 1, room));
    for (std::size_t i = 0; i < size_; ++i) items[i] = (*this)[i];
    items_ = std::move(items);
    head_ = 0;
  }

  std::vector<T> items_;
  std::uint32_t head_ = 0;
  std::uint32_t size_ = 0;
};

}  // namespace stillwell
