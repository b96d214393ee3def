#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <memory_resource>
#include <vector>

#include "stillwell/core/buffer.hpp"

namespace stillwell::detail {

/// Memory for many small blocks that come and go. Unlike `malloc`, it keeps them on huge pages, and
/// hands out the block that was freed last, which is still in the cache. Freed blocks are used
/// again, and are given back to the system only with the pool.
class Pool final : public std::pmr::memory_resource {
 public:
  char* take(std::size_t bytes) {
    if (bytes > kLargest) return new char[bytes];
    char*& first = free_[class_of(bytes)];
    if (first == nullptr) return carve(class_of(bytes) * kGrain);
    char* const block = first;
    std::memcpy(static_cast<void*>(&first), block, sizeof(void*));
    return block;
  }

  void give_back(char* block, std::size_t bytes) {
    if (bytes > kLargest) {
      delete[] block;
      return;
    }
    char*& first = free_[class_of(bytes)];
    std::memcpy(block, static_cast<const void*>(&first), sizeof(void*));
    first = block;
  }

 private:
  static constexpr std::size_t kGrain = 16;
  static constexpr std::size_t kLargest = 1024;

  static std::size_t class_of(std::size_t bytes) {
    return (std::max(bytes, kGrain) + kGrain - 1) / kGrain;
  }

  char* carve(std::size_t bytes) {
    if (chunks_.empty() || used_ + bytes > chunks_.back().size()) {
      constexpr std::size_t kDoublings = 10;
      chunks_.emplace_back().resize((8 * kLargest) << std::min(chunks_.size(), kDoublings));
      used_ = 0;
    }
    used_ += bytes;
    return chunks_.back().data() + (used_ - bytes);
  }

  void* do_allocate(std::size_t bytes, std::size_t /*alignment*/) override { return take(bytes); }
  void do_deallocate(void* block, std::size_t bytes, std::size_t /*alignment*/) override {
    give_back(static_cast<char*>(block), bytes);
  }
  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override {
    return this == &other;
  }

  /// For each size, a list that runs through the free blocks themselves.
  std::array<char*, (kLargest / kGrain) + 1> free_{};
  std::vector<LargeVector<char>> chunks_;
  std::size_t used_ = 0;
};

}  // namespace stillwell::detail
