#include "state/cold_keys.hpp"

#include "state/layout.hpp"

namespace stillwell::detail {

void ColdKeys::start(const Census& census) {
  census_ = census;
  whole_.reset();
  unseen_ = 0;
}

const Snapshot& ColdKeys::snapshot() const {
  if (!snapshot_) snapshot_ = store_->snapshot();
  return *snapshot_;
}

KeyFilter& ColdKeys::filter() {
  constexpr std::int64_t kLargest = std::int64_t{256} << 20;
  if (!filter_) {
    filter_ = std::make_unique<KeyFilter>(std::min(job_->memory_limit.value_or(0) / 8, kLargest));
  }
  return *filter_;
}

bool ColdKeys::may_have(std::string_view key, std::uint32_t shard) const {
  if (whole_[shard] || (shard < unseen_ && (!filter_ || !filter_->may_have(key)))) return false;
  return !tables_->was_erased(key);
}

void ColdKeys::begin_loading(Slot slot) {
  is_loading_.make_room(slot);
  if (is_loading_.insert(slot)) loading_.push_back(slot);
}

void ColdKeys::end_loading() {
  for (const Slot slot : loading_) {
    is_loading_.erase(slot);
    census_ -= tables_->census(slot);
    loaded_(slot);
  }
  loading_.clear();
  if (!exist()) census_ = {};
}

std::size_t ColdKeys::fetch(std::vector<Slot>& slots) {
  const std::size_t parts = tables_->parts();
  asked_.clear();
  lookups_.clear();
  keys_.clear();
  KeyIndex::Digits digits{};
  for (const Slot slot : slots) {
    const std::string_view key = tables_->index().text(slot, digits);
    const std::uint32_t shard = tables_->shard(slot);
    if (!may_have(key, shard)) continue;
    asked_.push_back(slot);
    const std::string_view kept = keys_.keep(key);
    for (std::size_t part = 0; part < parts; ++part) {
      lookups_.push_back({tables_->bucket(part, shard), kept});
    }
  }
  if (asked_.empty()) return 0;
  snapshot().get(lookups_, [&](std::size_t i, std::string_view bytes) {
    begin_loading(asked_[i / parts]);
    tables_->load(i % parts, asked_[i / parts], bytes);
  });
  is_loading_.resize(tables_->index().size());
  std::erase_if(slots, [&](Slot slot) { return is_loading_.contains(slot); });
  end_loading();
  return asked_.size();
}

/// Reads the entries of the keys that are being loaded, which may be all that are cold.
std::size_t ColdKeys::fill(std::uint32_t shard, bool all) {
  std::size_t size = 0;
  is_loading_.resize(tables_->index().size());
  for (std::size_t part = 0; part < tables_->parts(); ++part) {
    snapshot().scan(tables_->bucket(part, shard), [&](auto key, auto bytes) {
      size += key.size() + bytes.size();
      std::optional<Slot> slot = tables_->index().find(key);
      if (!slot && all && !tables_->was_erased(key)) begin_loading(*(slot = tables_->admit(key)));
      if (slot && is_loading_.contains(*slot)) tables_->load(part, *slot, bytes);
    });
  }
  whole_[shard] = all;
  end_loading();
  return size;
}

void ColdKeys::scan_waiting(std::uint32_t shard, bool or_timers,
                            const std::function<void(std::string_view)>& visit) const {
  for (std::size_t part = 0; part < tables_->parts(); ++part) {
    if (!tables_->is_hold(part, or_timers)) continue;
    snapshot().scan(tables_->bucket(part, shard), [&](auto key, auto bytes) {
      if (Holds::has_rows(bytes)) visit(key);
    });
  }
}

std::size_t ColdKeys::erase_chosen(std::uint32_t shard, const Choice& choice) {
  if (whole_[shard]) return 0;
  std::set<std::string, std::less<>> chosen;
  snapshot().scan(tables_->bucket(choice.part, shard), [&](auto key, auto bytes) {
    if (choice.wants(bytes) && is_cold(key)) chosen.emplace(key);
  });
  if (chosen.empty()) return 0;
  scan_waiting(shard, true, [&](std::string_view key) { chosen.erase(std::string{key}); });
  for (const std::string& key : chosen) tables_->erase_stored(key);
  census_ -= {chosen.size()};
  return chosen.size();
}

void ColdKeys::load_waiting(bool or_timers) {
  if (census_.held == 0 && (!or_timers || census_.timers == 0)) return;
  for (std::uint32_t shard = 0; shard < kShards; ++shard) {
    if (whole_[shard]) continue;
    scan_waiting(shard, or_timers, [&](std::string_view key) {
      if (is_cold(key)) begin_loading(tables_->admit(key));
    });
    if (!loading_.empty()) fill(shard, false);
  }
  census_.held = 0;
  if (or_timers) census_.timers = 0;
}

std::size_t ColdKeys::see_next_shard(bool load) {
  const std::uint32_t shard = unseen_++;
  if (load) return fill(shard, true);
  std::size_t size = 0;
  for (std::size_t part = 0; part < tables_->parts(); ++part) {
    snapshot().scan(tables_->bucket(part, shard), [&](auto key, auto bytes) {
      size += key.size() + bytes.size();
      filter().add(key);
    });
  }
  return size;
}

void ColdKeys::evict(Slot slot) {
  KeyIndex::Digits digits{};
  filter().add(tables_->index().text(slot, digits));
  whole_.reset(tables_->shard(slot));
  census_ += tables_->census(slot);
  tables_->drop(slot);
}

void ColdKeys::read(std::string_view key, const Snapshot::Found& visit) const {
  const std::uint32_t shard = shard_of(key);
  if (!may_have(key, shard)) return;
  std::vector<Lookup> lookups;
  lookups.reserve(tables_->parts());
  for (std::size_t part = 0; part < tables_->parts(); ++part) {
    lookups.push_back({tables_->bucket(part, shard), key});
  }
  snapshot().get(lookups, visit);
}

}  // namespace stillwell::detail
