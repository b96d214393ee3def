#include "stillwell/core/buffer.hpp"

#include <cstdint>
#include <new>

#include <sys/mman.h>

namespace stillwell::detail {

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

void Arena::clear() {
  if (blocks_.empty()) return;
  blocks_.erase(blocks_.begin(), blocks_.end() - 1);
  room_ += blocks_.back().size();
  blocks_.back().clear();
  full_ = 0;
}

namespace {

constexpr std::size_t kHugePage = std::size_t{2} << 20;

std::size_t whole_pages(std::size_t bytes) { return (bytes + kHugePage - 1) & ~(kHugePage - 1); }

}  // namespace

void* allocate_large(std::size_t bytes) {
  if (bytes < kHugePage) return ::operator new(bytes);
  // The kernel only uses a huge page for an aligned range, so map one more and trim both ends.
  const std::size_t size = whole_pages(bytes);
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

void free_large(void* memory, std::size_t bytes) noexcept {
  if (bytes < kHugePage) {
    ::operator delete(memory);
  } else {
    munmap(memory, whole_pages(bytes));
  }
}

}  // namespace stillwell::detail
