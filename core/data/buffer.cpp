#include "stillwell/core/buffer.hpp"

#include <array>
#include <atomic>
#include <cstdint>
#include <new>

#include <sys/mman.h>

namespace stillwell::detail {
namespace {

constexpr std::size_t kHugePage = std::size_t{2} << 20;

std::size_t whole_pages(std::size_t bytes) { return (bytes + kHugePage - 1) & ~(kHugePage - 1); }

/// A cache of freed blocks, whose pages the kernel may reclaim. It is lock-free, because a fork
/// could copy a held lock. Each entry is a block's address plus its number of huge pages.
class FreedBlockCache {
 public:
  void* take(std::size_t size) {
    for (std::atomic<char*>& entry : entries_) {
      char* block = entry.load();
      if (size_of(block) == size && entry.compare_exchange_strong(block, nullptr)) {
        return start_of(block);
      }
    }
    return nullptr;
  }

  bool keep(void* memory, std::size_t size) {
    if (size > kMostBytes || madvise(memory, size, MADV_FREE) != 0) return false;
    const std::size_t newest = next_++;
    unmap(entries_[newest % kEntries].exchange(static_cast<char*>(memory) + (size / kHugePage)));
    for (std::size_t age = 1; age < kEntries; ++age) {
      std::atomic<char*>& entry = entries_[(newest - age) % kEntries];
      size += size_of(entry.load());
      if (size > kMostBytes) unmap(entry.exchange(nullptr));
    }
    return true;
  }

 private:
  static constexpr std::size_t kEntries = 16;
  static constexpr std::size_t kMostBytes = std::size_t{256} << 20;

  static std::size_t size_of(const char* block) {
    return reinterpret_cast<std::uintptr_t>(block) % kHugePage * kHugePage;
  }
  static char* start_of(char* block) { return block - (size_of(block) / kHugePage); }
  static void unmap(char* block) {
    if (block != nullptr) munmap(start_of(block), size_of(block));
  }

  std::array<std::atomic<char*>, kEntries> entries_{};
  std::atomic<std::size_t> next_ = 0;
};

constinit FreedBlockCache freed_blocks;

}  // namespace

void Buffer::grow(std::size_t count) {
  const std::size_t capacity = std::max({size_ + count, 2 * capacity_, std::size_t{64}});
  auto data = std::make_unique_for_overwrite<char[]>(capacity);
  if (size_ > 0) std::memcpy(data.get(), data_.get(), size_);
  data_ = std::move(data);
  capacity_ = capacity;
}

void Buffer::drop_front(std::size_t count) {
  if (count == 0) return;
  size_ -= count;
  std::memmove(data_.get(), data_.get() + count, size_);
}

void Arena::add_block(std::size_t least) {
  constexpr std::size_t kSmallest = 256;
  constexpr std::size_t kLargest = std::size_t{1} << 20;
  full_ = size();
  room_ = std::max(least, std::clamp(2 * full_, kSmallest, kLargest));
  blocks_.emplace_back().reserve(room_);
}

// Texts that follow each other in memory, as the lines of a file do, are copied together.
void Arena::keep_all(std::span<std::string_view> texts) {
  constexpr std::uintptr_t kLongestGap = 2;
  constexpr std::size_t kLongestRun = 16 << 10;
  const auto address = [](std::string_view text) {
    return reinterpret_cast<std::uintptr_t>(text.data());
  };
  for (std::size_t begin = 0, end = 0; begin < texts.size(); begin = end) {
    const std::uintptr_t first = address(texts[begin]);
    std::size_t size = texts[begin].size();
    for (end = begin + 1; end < texts.size() && size > 0 && size < kLongestRun; ++end) {
      if (texts[end].empty() || address(texts[end]) - (first + size) > kLongestGap) break;
      size = address(texts[end]) - first + texts[end].size();
    }
    const char* const copy = keep({texts[begin].data(), size}).data();
    for (std::string_view& text : texts.subspan(begin, end - begin)) {
      text = {copy + (address(text) - first), text.size()};
    }
  }
}

void Arena::clear() {
  if (blocks_.empty()) return;
  blocks_.erase(blocks_.begin(), blocks_.end() - 1);
  room_ += blocks_.back().size();
  blocks_.back().clear();
  full_ = 0;
}

void Slab::add_block(std::size_t least_words) {
  const std::size_t doubled = blocks_.empty() ? 0 : 2 * blocks_.back().size();
  room_ = std::max(least_words, std::min(doubled, kHugePage) / sizeof(double));
  next_ = blocks_.emplace_back(room_ * sizeof(double)).data();
}

void* allocate_large(std::size_t bytes, bool reuse) {
  if (bytes < kHugePage) return ::operator new(bytes);
  const std::size_t size = whole_pages(bytes);
  if (void* const spare = reuse ? freed_blocks.take(size) : nullptr) return spare;
  // The kernel only uses a huge page for an aligned range, so map one more and trim both ends.
  void* const mapped =
      mmap(nullptr, size + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) throw std::bad_alloc();
  const auto address = reinterpret_cast<std::uintptr_t>(mapped);
  const std::size_t lead = whole_pages(address) - address;
  char* const start = static_cast<char*>(mapped) + lead;
  if (lead > 0) munmap(mapped, lead);
  munmap(start + size, kHugePage - lead);
#ifdef MADV_HUGEPAGE
  madvise(start, size, MADV_HUGEPAGE);
#endif
  return start;
}

void discard_large(void* memory, std::size_t bytes) noexcept {
  if (bytes >= kHugePage) madvise(memory, bytes & ~(kHugePage - 1), MADV_DONTNEED);
}

void free_large(void* memory, std::size_t bytes, bool reuse) noexcept {
  if (bytes < kHugePage) {
    ::operator delete(memory);
  } else if (!reuse || !freed_blocks.keep(memory, whole_pages(bytes))) {
    munmap(memory, whole_pages(bytes));
  }
}

}  // namespace stillwell::detail
