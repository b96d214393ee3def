#include "state/engine/undo_log.hpp"

#include <cstring>

namespace stillwell::detail {

UndoLog::UndoLog(const Plan& plan, WorkingState& working)
    : tables_(&working.tables), log_(plan, working.schemas, 0, 0) {}

void UndoLog::protect(std::span<const Slot> slots, std::span<const Slot> created) {
  copies_.resize(tables_->parts());
  touched_.resize(tables_->index().size());
  created_before_ = created_.size();
  created_.insert(created_.end(), created.begin(), created.end());
  for (const Slot slot : created) touched_.insert(slot);
  const std::size_t first = copied_.size();
  if (first + created_.size() == tables_->index().keys()) return;
  for (const Slot slot : slots) {
    if (touched_.insert(slot)) copied_.push_back(slot);
  }
  for (std::size_t part = 0; part < copies_.size(); ++part) {
    copy(part, std::span{copied_}.subspan(first));
  }
}

// A plain element is copied as raw bytes. Any other is copied as an is-blank flag followed, unless
// it is blank, by its length-prefixed serialised bytes.
void UndoLog::copy(std::size_t part, std::span<const Slot> slots) {
  Buffer& out = copies_[part];
  SlotArray& array = tables_->part(part);
  if (const auto [elements, size] = array.plain(); size > 0) {
    constexpr std::size_t kFetchAhead = 24;
    char* const to = out.reserve(slots.size() * size);
    for (std::size_t i = 0; i < slots.size(); ++i) {
      if (i + kFetchAhead < slots.size()) {
        __builtin_prefetch(elements + (slots[i + kFetchAhead] * size));
      }
      std::memcpy(to + (i * size), elements + (slots[i] * size), size);
    }
    out.advance(slots.size() * size);
    return;
  }
  for (const Slot slot : slots) {
    const bool blank = array.is_blank(slot);
    out.append(static_cast<char>(blank));
    if (!blank) append_text_with_length(out, tables_->save(part, slot, archive_));
  }
}

bool UndoLog::extend(const RowBatch& batch) {
  constexpr std::size_t kFreeBytes = 1024;
  constexpr std::size_t kSmallKey = 64;
  constexpr std::size_t kRowsPerKey = 64;
  constexpr std::size_t kBytesPerRow = 256;
  constexpr std::size_t kMostRows = std::size_t{1} << 18;
  constexpr std::size_t kMostText = std::size_t{32} << 20;
  const std::size_t rows = log_.size() + batch.size;
  std::size_t bytes = 0;
  for (const Buffer& copies : copies_) bytes += copies.size();
  const bool is_amortised = rows >= kRowsPerKey * copied_.size() && bytes <= kBytesPerRow * rows;
  // With very many keys, few recur within an epoch, so small states are cheaper to copy each time.
  const bool cannot_amortise =
      tables_->index().keys() > kMostRows / 4 && bytes <= kSmallKey * copied_.size();
  const bool is_full = rows >= kMostRows || log_.text_bytes() >= kMostText;
  if (bytes <= kFreeBytes || is_amortised || cannot_amortise || is_full) return false;
  log_.append(batch);
  return true;
}

void UndoLog::restore(const SlotSet& wanted, std::size_t first_erased) {
  for (std::size_t part = 0; part < copies_.size(); ++part) {
    SlotArray& array = tables_->part(part);
    const auto [elements, size] = array.plain();
    ByteReader in{copies_[part].view()};
    for (const Slot slot : copied_) {
      const bool blank = size == 0 && in.take_as<std::uint8_t>() != 0;
      const std::string_view bytes = in.take(size > 0 || blank ? size : in.take_length());
      if (!wanted.contains(slot)) continue;
      if (size > 0) {
        std::memcpy(elements + (slot * size), bytes.data(), size);
      } else if (blank) {
        array.reset(slot);
      } else {
        array.load_bytes(slot, bytes);
      }
    }
  }
  for (; created_.size() > first_erased; created_.pop_back()) {
    touched_.erase(created_.back());
    tables_->erase(created_.back());
  }
  for (const Slot slot : created_) {
    if (wanted.contains(slot)) tables_->reset(slot);
  }
}

void UndoLog::rewind(std::span<const Slot> slots, OwnedRowBatch& rows) {
  SlotSet wanted;
  wanted.resize(tables_->index().size());
  for (const Slot slot : slots) wanted.insert(slot);
  restore(wanted, created_before_);

  RowBatch log;
  log_.view(log);
  std::vector<std::uint32_t> theirs;
  for (std::uint32_t i = 0; i < log.size; ++i) {
    if (wanted.contains(log.slots[i])) theirs.push_back(i);
  }
  rows.append(log, theirs);
}

void UndoLog::rewind_all() { restore(touched_, 0); }

void UndoLog::clear() {
  for (const Slot slot : copied_) touched_.erase(slot);
  for (const Slot slot : created_) touched_.erase(slot);
  copied_.clear();
  created_.clear();
  created_before_ = 0;
  for (Buffer& copies : copies_) copies.clear();
  log_.clear();
}

}  // namespace stillwell::detail
