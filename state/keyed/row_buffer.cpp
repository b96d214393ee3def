#include "state/keyed/row_buffer.hpp"

#include <boost/multi_index/member.hpp>
#include <boost/multi_index/ranked_index.hpp>
#include <boost/multi_index_container.hpp>

namespace stillwell::detail {

struct RowBuffer::Tree
    : boost::multi_index_container<
          Entry, boost::multi_index::indexed_by<boost::multi_index::ranked_non_unique<
                     boost::multi_index::member<Entry, Time, &Entry::time>>>> {};

// The tree is rare, and its code is kept out of the callers' loops.

[[gnu::noinline]] const RowBuffer::Entry& RowBuffer::tree_entry(std::size_t i) const {
  return *tree_->nth(i);
}

[[gnu::noinline]] std::size_t RowBuffer::count_in_tree(Time time) const {
  return tree_->upper_bound_rank(time);
}

[[gnu::noinline]] void RowBuffer::insert_in_tree(Entry entry, BlockPool& pool) {
  if (!is_tree_) move_to_tree(pool);
  tree_->insert(entry);
  ++end_;
}

[[gnu::noinline]] void RowBuffer::erase_from_tree(std::size_t i) {
  tree_->erase(tree_->nth(i));
  if (--end_ > 0) return;
  delete tree_;
  entries_ = nullptr;
  is_tree_ = false;
}

void RowBuffer::move_to_tree(BlockPool& pool) {
  auto tree = std::make_unique<Tree>();
  for (const Entry& entry : std::span{entries_ + head_, size()}) tree->insert(tree->end(), entry);
  free_entries(pool);
  tree_ = tree.release();
  is_tree_ = true;
  end_ -= std::exchange(head_, 0);
  capacity_ = 0;
}

std::size_t RowBuffer::count_until(Time time) const {
  if (is_tree_) return count_in_tree(time);
  constexpr std::size_t kFewEntries = 32;  // A linear count avoids mispredicted branches.
  const auto entries = std::span{entries_ + head_, size()};
  if (entries.size() > kFewEntries) {
    return static_cast<std::size_t>(std::ranges::upper_bound(entries, time, {}, &Entry::time) -
                                    entries.begin());
  }
  std::size_t count = 0;
  for (const Entry& entry : entries) count += entry.time <= time ? 1 : 0;
  return count;
}

void RowBuffer::insert(std::size_t i, Entry entry, BlockPool& pool) {
  constexpr std::size_t kNearEnd = 32;
  constexpr std::size_t kLongestMove = 4096;
  if (is_tree_ || std::min(i, size() - i) > kLongestMove) {
    insert_in_tree(entry, pool);
    return;
  }
  if (2 * i >= size() || size() - i < kNearEnd) {
    if (end_ == capacity_) make_room(false, pool);
    Entry* const end = entries_ + end_++;
    std::copy_backward(entries_ + head_ + i, end, end + 1);
  } else {
    if (head_ == 0) make_room(true, pool);
    Entry* const front = &entries_[--head_];
    std::copy_n(front + 1, i, front);
  }
  entries_[head_ + i] = entry;
}

/// Leaves room at the chosen end for at least 25% more entries.
[[gnu::noinline]] void RowBuffer::make_room(bool at_front, BlockPool& pool) {
  const std::uint32_t count = end_ - head_;
  if (count >= std::uint32_t{1} << 30) throw InputError("one key has too many rows waiting");
  const bool fits = capacity_ > count + (count / 2) + (at_front ? 1 : 0);
  const std::uint32_t capacity = fits ? capacity_ : std::max(2 * count, 2U);
  Entry* const entries =
      fits ? entries_ : reinterpret_cast<Entry*>(pool.take(capacity * sizeof(Entry)));
  const std::uint32_t head = at_front ? (capacity - count) / 2 : 0;
  if (count > 0) std::memmove(entries + head, entries_ + head_, count * sizeof(Entry));
  if (!fits) free_entries(pool);
  entries_ = entries;
  head_ = head;
  end_ = head + count;
  capacity_ = capacity;
}

void RowBuffer::free_entries(BlockPool& pool) const {
  if (capacity_ > 0) pool.give_back(reinterpret_cast<char*>(entries_), capacity_ * sizeof(Entry));
}

void RowBuffer::erase(std::size_t i) {
  if (is_tree_) {
    erase_from_tree(i);
    return;
  }
  Entry* const front = &entries_[head_++];
  std::copy_backward(front, front + i, front + i + 1);
}

RowBuffers::RowBuffers() : RowBuffers(std::make_shared<Shared>()) {}
RowBuffers::RowBuffers(std::shared_ptr<Shared> shared)
    : shared_(std::move(shared)), pool_(shared_->depot) {}

RowBuffers::~RowBuffers() {
  others_.clear();
  if (shared_.use_count() > 1) return;
  for (Slot slot = 0; slot < shared_->buffers.size(); ++slot) reset(slot);
}

RowBuffers& RowBuffers::share() { return *others_.emplace_back(new RowBuffers{shared_}); }

std::size_t RowBuffers::rows() const {
  std::size_t rows = rows_;
  for (const auto& other : others_) rows += other->rows();
  return rows;
}

void RowBuffers::insert(Slot slot, std::size_t i, Time time, std::string_view row,
                        std::span<const double> numbers) {
  if (!std::in_range<std::uint32_t>(row.size())) throw InputError("a row is 4 GiB or longer");
  const RowBuffer::Header header{static_cast<std::uint32_t>(row.size()),
                                 static_cast<std::uint32_t>(numbers.size())};
  char* const block = pool_.take(header.block_size());
  std::memcpy(block, &header, sizeof header);
  copy_bytes(block + sizeof header, numbers.data(), numbers.size_bytes());
  copy_bytes(block + sizeof header + numbers.size_bytes(), row.data(), row.size());
  shared_->buffers[slot].insert(i, {time, block}, pool_);
  ++rows_;
  const std::size_t size = shared_->buffers[slot].size();
  for (std::size_t most = largest(); most < size;) {
    if (shared_->largest.compare_exchange_weak(most, size, std::memory_order_relaxed)) break;
  }
}

void RowBuffers::erase(Slot slot, std::size_t i) {
  RowBuffer& buffer = shared_->buffers[slot];
  char* const block = buffer.entry(i).block;
  pool_.give_back(block, RowBuffer::header_of(block).block_size());
  buffer.erase(i);
  --rows_;
}

void RowBuffers::resize(std::size_t slots) {
  make_room(shared_->buffers, slots);
  shared_->buffers.resize(slots);
}

void RowBuffers::reset(Slot slot) {
  while (!shared_->buffers[slot].empty()) erase(slot, 0);
  std::exchange(shared_->buffers[slot], {}).free_entries(pool_);
}

std::size_t RowBuffers::memory(Slot slot) {
  constexpr std::size_t kPerBlock = 24;
  const RowBuffer& buffer = shared_->buffers[slot];
  std::size_t bytes = sizeof buffer + (buffer.capacity_ * sizeof(RowBuffer::Entry));
  constexpr std::size_t kPerNode = 64;
  if (buffer.is_tree_) bytes += buffer.size() * kPerNode;
  for (std::size_t i = 0; i < buffer.size(); ++i) {
    bytes += kPerBlock + buffer.row(i).size() + buffer.numbers(i).size_bytes();
  }
  return bytes;
}

void RowBuffers::save(Slot slot, OutputArchive& archive) const {
  const RowBuffer& buffer = shared_->buffers[slot];
  buffer.prefetch_rows(buffer.size());
  archive(buffer.drained_);
  append_length(archive.bytes, buffer.size());
  for (std::size_t i = 0; i < buffer.size(); ++i) {
    archive(buffer.time(i));
    append_text_with_length(archive.bytes, buffer.row(i));
  }
}

void RowBuffers::load(Slot slot, InputArchive& archive) {
  reset(slot);
  archive(shared_->buffers[slot].drained_);
  for (std::uint64_t count = archive.bytes.take_length(); count > 0; --count) {
    const auto time = archive.bytes.take_as<Time>();
    push_back(slot, time, archive.bytes.take_text());
  }
}

}  // namespace stillwell::detail
