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

/// Memory for many small blocks that come and go. Unlike `malloc`, it keeps them on huge pages, and
/// hands out the block that was freed last, which is still in the cache.
///
/// Each thread has its own. Those that share a depot may free each other's blocks, and pass on what
/// they do not need in bundles, as in Bonwick and Adams's magazines.
class BlockPool {
  static constexpr std::size_t kGrain = 16;
  static constexpr std::size_t kLargest = 1024;
  static constexpr std::size_t kClasses = (kLargest / kGrain) + 1;
  static constexpr std::size_t kBundle = 64;

 public:
  /// Owns the blocks. They are given back to the system only with it.
  class Depot {
    friend class BlockPool;

    /// A list of `kBundle` free blocks, which runs through the blocks themselves.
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
    /// A whole bundle, so that one block coming and going does not go to the depot each time.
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
