#include "state/journal.hpp"

namespace stillwell::detail {

Journal::Journal(const Plan& plan, Working& working)
    : tables_(&working.tables), log_(plan, working.shapes, 0, 0) {}

Journal::~Journal() { tables_->index().watch(nullptr); }

void Journal::start() { tables_->index().watch(&created_); }

void Journal::protect(std::span<const Slot> slots) {
  touched_.resize(tables_->index().size());
  created_before_ = std::exchange(created_seen_, created_.size());
  for (const Slot slot : std::span{created_}.subspan(created_before_)) touched_.insert(slot);
  const std::size_t first = copies_.size();
  if (first + created_.size() == tables_->index().keys()) return;
  for (const Slot slot : slots) {
    if (touched_.insert(slot)) copies_.push_back({slot, 0});
  }
  constexpr std::size_t kFetchAhead = 16;
  for (std::size_t i = first; i < copies_.size(); ++i) {
    if (i + kFetchAhead < copies_.size()) tables_->prefetch(copies_[i + kFetchAhead].slot);
    copies_[i].offset = bytes_.bytes.size();
    tables_->save(copies_[i].slot, bytes_);
  }
}

bool Journal::extend(const Flow& flow) {
  constexpr std::size_t kFreeBytes = 1024;
  constexpr std::size_t kRowsPerKey = 64;
  constexpr std::size_t kBytesPerRow = 256;
  constexpr std::size_t kMostRows = std::size_t{1} << 18;
  constexpr std::size_t kMostText = std::size_t{32} << 20;
  const std::size_t rows = log_.size() + flow.size;
  const std::size_t bytes = bytes_.bytes.size();
  const bool is_cheap =
      bytes <= kFreeBytes || (rows >= kRowsPerKey * copies_.size() && bytes <= kBytesPerRow * rows);
  if (is_cheap || rows >= kMostRows || log_.text_bytes() >= kMostText) return false;
  log_.append(flow);
  return true;
}

template <class Test>
void Journal::restore(const Test& is_wanted, std::size_t first_erased) {
  InputArchive archive;
  for (const auto [slot, offset] : copies_) {
    if (!is_wanted(slot)) continue;
    archive.bytes = ByteReader{bytes_.bytes.view().substr(offset)};
    tables_->load(slot, archive);
  }
  for (; created_.size() > first_erased; created_.pop_back()) {
    touched_.erase(created_.back());
    tables_->erase(created_.back());
  }
  for (const Slot slot : created_) {
    if (is_wanted(slot)) tables_->reset(slot);
  }
}

void Journal::rewind(std::span<const Slot> slots, FlowBuffer& rows) {
  SlotSet wanted;
  wanted.resize(tables_->index().size());
  for (const Slot slot : slots) wanted.insert(slot);
  restore([&](Slot slot) { return wanted.contains(slot); }, created_before_);

  Flow log;
  log_.view(log);
  std::vector<std::uint32_t> theirs;
  for (std::uint32_t i = 0; i < log.size; ++i) {
    if (wanted.contains(log.slots[i])) theirs.push_back(i);
  }
  rows.append(log, theirs);
}

void Journal::rewind_all() {
  restore([](Slot) { return true; }, 0);
}

void Journal::clear() {
  const auto let_go = [&](Slot slot) {
    touched_.erase(slot);
    if (tables_->is_blank(slot)) tables_->erase(slot);
  };
  for (const Copy& copy : copies_) let_go(copy.slot);
  for (const Slot slot : created_) let_go(slot);
  copies_.clear();
  created_.clear();
  created_before_ = created_seen_ = 0;
  bytes_.bytes.clear();
  log_.clear();
}

}  // namespace stillwell::detail
