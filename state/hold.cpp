#include "state/hold.hpp"

#include <algorithm>

namespace stillwell::detail {

std::size_t Hold::count_until(Time time) const {
  const auto entries = std::span{entries_}.subspan(head_);
  if (entries.empty() || entries.back().time <= time) return entries.size();
  return static_cast<std::size_t>(std::ranges::upper_bound(entries, time, {}, &Entry::time) -
                                  entries.begin());
}

void Hold::insert(std::size_t i, Time time, std::string_view row) {
  if (2 * erased_bytes_ > bytes_.size()) compact();
  const Entry entry{time, bytes_.size(), row.size()};
  bytes_.append(row);
  if (2 * i >= size()) {
    entries_.insert(entries_.begin() + static_cast<std::ptrdiff_t>(head_ + i), entry);
    return;
  }
  if (head_ == 0) {
    head_ = entries_.size();
    entries_.insert(entries_.begin(), head_, entry);
  }
  Entry* const front = &entries_[--head_];
  *std::copy_n(front + 1, i, front) = entry;
}

void Hold::erase(std::size_t i) {
  Entry* const front = &entries_[head_++];
  erased_bytes_ += front[i].size;
  std::copy_backward(front, front + i, front + i + 1);
}

void Hold::compact() {
  thread_local Buffer kept;
  kept.clear();
  for (std::size_t i = 0; i < size(); ++i) {
    const std::string_view bytes = row(i);
    entries_[head_ + i].offset = kept.size();
    kept.append(bytes);
  }
  bytes_.clear();
  bytes_.append(kept.view());
  entries_.erase(entries_.begin(), entries_.begin() + static_cast<std::ptrdiff_t>(head_));
  head_ = 0;
  erased_bytes_ = 0;
}

void Holds::insert(Slot slot, std::size_t i, Time time, std::string_view row) {
  holds_[slot].insert(i, time, row);
  ++rows_;
  largest_ = std::max(largest_, holds_[slot].size());
}

void Holds::reset(Slot slot) {
  rows_ -= holds_[slot].size();
  holds_[slot] = {};
}

void Holds::save(Slot slot, OutputArchive& archive) const {
  const Hold& hold = holds_[slot];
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
