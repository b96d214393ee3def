#include "state/keyed/cold_keys.hpp"

#include "state/format/layout.hpp"

namespace stillwell::detail {

void ColdKeys::start(const KeyCounts& counts) {
  counts_ = counts;
  resident_.reset();
  next_unscanned_ = 0;
}

const Snapshot& ColdKeys::snapshot() const {
  if (!snapshot_) snapshot_ = store_->read_latest();
  return *snapshot_;
}

BloomFilter& ColdKeys::filter() {
  constexpr std::int64_t kLargest = std::int64_t{256} << 20;
  if (!filter_) {
    filter_ = std::make_unique<BloomFilter>(std::min(job_->memory_limit.value_or(0) / 8, kLargest));
  }
  return *filter_;
}

bool ColdKeys::may_have(std::string_view key, std::uint32_t shard) const {
  if (resident_[shard] || (shard < next_unscanned_ && (!filter_ || !filter_->may_have(key))))
    return false;
  return !tables_->was_erased(key);
}

void ColdKeys::begin_loading(Slot slot) {
  is_loading_.make_room(slot);
  if (is_loading_.insert(slot)) loading_.push_back(slot);
}

void ColdKeys::end_loading() {
  for (const Slot slot : loading_) {
    is_loading_.erase(slot);
    counts_ -= tables_->counts(slot);
    loaded_(slot);
  }
  loading_.clear();
  if (!exist()) counts_ = {};
}

std::size_t ColdKeys::fetch(std::vector<Slot>& slots, ThreadPool& threads) {
  constexpr std::size_t kFewKeys = 32;
  queried_.clear();
  KeyIndex::Digits digits{};
  for (const Slot slot : slots) {
    if (may_have(tables_->index().text(slot, digits), tables_->shard(slot)))
      queried_.push_back(slot);
  }
  if (queried_.empty()) return 0;
  std::ranges::sort(queried_, {}, [&](Slot slot) { return tables_->shard(slot); });

  const Snapshot& stored = snapshot();
  std::vector<Buffer> found(queried_.size() < kFewKeys ? 1 : threads.size());
  const auto read_share = [&](std::size_t i) {
    const std::size_t first = i * queried_.size() / found.size();
    const std::size_t end = (i + 1) * queried_.size() / found.size();
    found[i] = read_entries(stored, std::span{queried_}.subspan(first, end - first));
  };
  if (found.size() == 1) {
    read_share(0);
  } else {
    threads.run_on_all(read_share);
  }

  for (const Buffer& entries : found) {
    for (ByteReader in{entries.view()}; !in.done();) {
      const auto slot = static_cast<Slot>(in.take_length());
      const std::size_t part = in.take_length();
      begin_loading(slot);
      tables_->load(part, slot, in.take_text());
    }
  }
  is_loading_.resize(tables_->index().size());
  std::erase_if(slots, [&](Slot slot) { return is_loading_.contains(slot); });
  end_loading();
  return queried_.size();
}

void ColdKeys::adopt(std::string_view key,
                     std::span<const std::pair<std::uint32_t, std::string_view>> entries) {
  const Slot slot = tables_->admit(key);
  begin_loading(slot);
  for (std::size_t part = 0; part < tables_->parts(); ++part) {
    for (const auto& [table, bytes] : entries) {
      if (table == tables_->bucket(part, 0).table) tables_->load(part, slot, bytes);
    }
  }
  end_loading();
}

/// Returns the slot, part and bytes of each stored entry of the keys. Any worker may call it.
Buffer ColdKeys::read_entries(const Snapshot& stored, std::span<const Slot> slots) const {
  const std::size_t parts = tables_->parts();
  Arena keys;
  std::vector<EntryKey> lookups;
  KeyIndex::Digits digits{};
  for (const Slot slot : slots) {
    add_lookups(keys.keep(tables_->index().text(slot, digits)), tables_->shard(slot), lookups);
  }
  Buffer entries;
  stored.get(lookups, [&](std::size_t i, std::string_view bytes) {
    append_length(entries, slots[i / parts]);
    append_length(entries, i % parts);
    append_text_with_length(entries, bytes);
  });
  return entries;
}

void ColdKeys::add_lookups(std::string_view key, std::uint32_t shard,
                           std::vector<EntryKey>& lookups) const {
  for (std::size_t part = 0; part < tables_->parts(); ++part) {
    lookups.push_back({tables_->bucket(part, shard), key});
  }
}

/// Scans a shard for the keys being loaded or, with `all`, every cold key. Returns the bytes read.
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
  resident_[shard] = all;
  end_loading();
  return size;
}

void ColdKeys::scan_waiting(std::uint32_t shard, bool or_timers,
                            const std::function<void(std::string_view)>& visit) const {
  for (std::size_t part = 0; part < tables_->parts(); ++part) {
    if (!tables_->is_buffer(part, or_timers)) continue;
    snapshot().scan(tables_->bucket(part, shard), [&](auto key, auto bytes) {
      if (RowBuffers::has_rows(bytes)) visit(key);
    });
  }
}

void ColdKeys::scan(Bucket bucket, const Snapshot::Visitor& visit) const {
  if (resident_[bucket.shard]) return;
  snapshot().scan(bucket, [&](std::string_view key, std::string_view bytes) {
    if (is_cold(key)) visit(key, bytes);
  });
}

std::size_t ColdKeys::erase_matching(Bucket bucket,
                                     const std::function<bool(std::string_view)>& matches) {
  std::set<std::string, std::less<>> chosen;
  scan(bucket, [&](auto key, auto bytes) {
    if (matches(bytes)) chosen.emplace(key);
  });
  if (chosen.empty()) return 0;
  scan_waiting(bucket.shard, true, [&](std::string_view key) { chosen.erase(std::string{key}); });
  for (const std::string& key : chosen) tables_->erase_stored(key);
  counts_ -= {chosen.size()};
  return chosen.size();
}

void ColdKeys::load_waiting(bool or_timers) {
  std::vector<Slot> loaded;
  for (std::uint32_t shard = 0; shard < kShards; ++shard) load_waiting(shard, or_timers, loaded);
  counts_.held = 0;
  if (or_timers) counts_.timers = 0;
}

void ColdKeys::load_waiting(std::uint32_t shard, bool or_timers, std::vector<Slot>& loaded) {
  if (resident_[shard] || (or_timers ? counts_.waiting() : counts_.held) == 0) return;
  scan_waiting(shard, or_timers, [&](std::string_view key) {
    if (is_cold(key)) begin_loading(tables_->admit(key));
  });
  loaded.insert(loaded.end(), loading_.begin(), loading_.end());
  if (!loading_.empty()) fill(shard, false);
}

std::size_t ColdKeys::scan_next_shard(bool load) {
  const std::uint32_t shard = next_unscanned_++;
  if (resident_[shard]) return 0;
  // The cost of starting a scan, in bytes read. It matters when a job has many tables.
  constexpr std::size_t kPerScan = 128;
  std::size_t size = kPerScan * tables_->parts();
  if (load) return size + fill(shard, true);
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
  drop(slot);
}

void ColdKeys::drop(Slot slot) {
  if (evicted_) evicted_(slot);
  resident_.reset(tables_->shard(slot));
  counts_ += tables_->counts(slot);
  tables_->drop(slot);
}

void ColdKeys::changed(std::string_view key) {
  if (const std::optional<Slot> slot = tables_->index().find(key)) drop(*slot);
  const std::uint32_t shard = shard_of(key);
  resident_.reset(shard);
  // Loading the shard again costs less than making a filter for one key.
  if (filter_) {
    filter_->add(key);
  } else {
    next_unscanned_ = std::min(next_unscanned_, shard);
  }
}

void ColdKeys::read(std::uint32_t table, std::string_view key,
                    const std::function<void(std::string_view bytes)>& visit) const {
  if (!may_have(key, shard_of(key))) return;
  if (const auto bytes = read_entry(snapshot(), entry_key(table, key))) visit(*bytes);
}

}  // namespace stillwell::detail
