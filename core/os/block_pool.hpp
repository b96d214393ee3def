#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <mutex>
#include <utility>
#include <vector>

#include "stillwell/core/buffer.hpp"

namespace stillwell::detail {

/// An allocator for many small, short-lived blocks. Unlike `malloc`, it uses huge pages and returns
/// the most recently freed block, which is still in the cache.
///
/// Each thread has its own pool. Pools that share a depot may free each other's blocks, and return
/// surplus blocks to the depot in bundles, like the magazines of Bonwick and Adams.
class BlockPool {
  static constexpr std::size_t kGrain = 16;
  static constexpr std::size_t kLargest = 1024;
  static constexpr std::size_t kClasses = (kLargest / kGrain) + 1;
  static constexpr std::size_t kBundle = 64;

 public:
  /// Owns the blocks, which are returned to the system only when the depot is destroyed.
  class Depot {
    friend class BlockPool;

    /// Returns an intrusive list of `kBundle` free blocks.
    char* take(std::size_t size_class);
    void give_back(char* bundle, std::size_t size_class);

    std::mutex mutex_;
    std::array<std::vector<char*>, kClasses> bundles_;
    std::vector<LargeVector<char>> chunks_;
    std::size_t used_ = 0;
  };

  explicit BlockPool(Depot& depot) : depot_(&depot) {}

  char* take(std::size_t bytes) {
    if (bytes > kLargest) return new char[bytes];
    Free& free = free_[class_of(bytes)];
    if (free.count == 0) {
      free.first = free.spare != nullptr ? std::exchange(free.spare, nullptr)
                                         : depot_->take(class_of(bytes));
      free.count = kBundle;
    }
    --free.count;
    char* const block = free.first;
    std::memcpy(static_cast<void*>(&free.first), block, sizeof(void*));
    return block;
  }

  void give_back(char* block, std::size_t bytes) {
    if (bytes > kLargest) {
      delete[] block;
      return;
    }
    Free& free = free_[class_of(bytes)];
    if (free.count == kBundle) {
      if (free.spare != nullptr) depot_->give_back(free.spare, class_of(bytes));
      free = {nullptr, free.first, 0};
    }
    link(block, std::exchange(free.first, block));
    ++free.count;
  }

 private:
  struct Free {
    char* first = nullptr;
    /// A full bundle in reserve, so that alternating allocations and frees do not hit the depot.
    char* spare = nullptr;
    std::size_t count = 0;
  };

  static std::size_t class_of(std::size_t bytes) {
    return (std::max(bytes, kGrain) + kGrain - 1) / kGrain;
  }
  static void link(char* block, const char* next) {
    std::memcpy(block, static_cast<const void*>(&next), sizeof(void*));
  }

  Depot* depot_;
  std::array<Free, kClasses> free_{};
};

}  // namespace stillwell::detail
