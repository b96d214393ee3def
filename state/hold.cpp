#include "state/hold.hpp"

#include <algorithm>

namespace stillwell::detail {

std::size_t Hold::count_until(Time time) const {
  constexpr std::size_t kFewEntries =
      32;  // Counting them costs less than a search's wrong guesses.
  const auto entries = std::span{entries_}.subspan(head_);
  if (entries.size() > kFewEntries) {
    return static_cast<std::size_t>(std::ranges::upper_bound(entries, time, {}, &Entry::time) -
                                    entries.begin());
  }
  std::size_t count = 0;
  for (const Entry& entry : entries) count += entry.time <= time ? 1 : 0;
  return count;
}

void Hold::insert(std::size_t i, Entry entry) {
  constexpr std::size_t kNearEnd = 32;
  if (2 * i >= size() || size() - i < kNearEnd) {
    if (entries_.size() == entries_.capacity() && head_ > size() / 2) {
      entries_.erase(entries_.begin(), entries_.begin() + std::exchange(head_, 0));
    }
    entries_.push_back(entry);
    Entry* const place = &entries_[head_ + i];
    std::copy_backward(place, &entries_.back(), &entries_.back() + 1);
  } else {
    if (head_ == 0) {
      entries_.insert(entries_.begin(), size(), Entry{});
      head_ = static_cast<std::uint32_t>(entries_.size() / 2);
    }
    Entry* const front = &entries_[--head_];
    std::copy_n(front + 1, i, front);
  }
  entries_[head_ + i] = entry;
}

void Hold::erase(std::size_t i) {
  Entry* const front = &entries_[head_++];
  std::copy_backward(front, front + i, front + i + 1);
}

Holds::~Holds() {
  for (Slot slot = 0; slot < holds_.size(); ++slot) reset(slot);
}

void Holds::insert(Slot slot, std::size_t i, Time time, std::string_view row) {
  const std::size_t length = row.size();
  char* const block = pool_.take(sizeof length + length);
  std::memcpy(block, &length, sizeof length);
  row.copy(block + sizeof length, length);
  holds_[slot].insert(i, {time, block});
  ++rows_;
  largest_ = std::max(largest_, holds_[slot].size());
}

void Holds::erase(Slot slot, std::size_t i) {
  Hold& hold = holds_[slot];
  pool_.give_back(hold.entries_[hold.head_ + i].block, sizeof(std::size_t) + hold.row(i).size());
  hold.erase(i);
  --rows_;
}

void Holds::resize(std::size_t slots) {
  while (holds_.size() < slots) holds_.emplace_back(pool_);
}

void Holds::reset(Slot slot) {
  while (!holds_[slot].empty()) erase(slot, 0);
  holds_[slot] = Hold{pool_};
}

void Holds::save(Slot slot, OutputArchive& archive) const {
  const Hold& hold = holds_[slot];
  hold.fetch_rows(hold.size());
  archive(hold.drained_);
  append_length(archive.bytes, hold.size());
  for (std::size_t i = 0; i < hold.size(); ++i) {
    archive(hold.time(i));
    append_text_with_length(archive.bytes, hold.row(i));
  }
}

void Holds::load(Slot slot, InputArchive& archive) {
  reset(slot);
  archive(holds_[slot].drained_);
  for (std::uint64_t count = archive.bytes.take_length(); count > 0; --count) {
    const auto time = archive.bytes.take_as<Time>();
    push_back(slot, time, archive.bytes.take_text());
  }
}

}  // namespace stillwell::detail
