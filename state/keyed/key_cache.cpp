#include "state/keyed/key_cache.hpp"

#include <bit>
#include <utility>

#include "state/format/key_times.hpp"

namespace stillwell::detail {

void KeyCache::start() {
  constexpr std::int64_t kFirstBytes = std::int64_t{1} << 20;
  expired_at_ = working_->progress.sequence;
  // The memory per key is not known yet, so start with a small budget.
  scan_budget_ = std::min(kFirstBytes, job_->memory_limit.value_or(64 * kFirstBytes) / 64);
  while (scan_budget_ > 0 && working_->cold.has_unscanned_shard()) {
    scan_budget_ -= static_cast<std::int64_t>(working_->cold.scan_next_shard(true));
  }
}

// Scans cost far less per key than point lookups, but make rows wait for keys that they do not
// need. So both get about the same time, until every shard has been scanned.
void KeyCache::fetch(std::vector<Slot>& created, std::size_t rows) {
  constexpr std::int64_t kBytesPerRead = 512;
  rows_since_ += rows;
  ColdKeys& cold = working_->cold;
  if (!cold.exist() || created.empty()) return;
  scan_budget_ += kBytesPerRead * static_cast<std::int64_t>(cold.fetch(created, *threads_));
  while (scan_budget_ > 0 && cold.has_unscanned_shard()) {
    estimate_capacity();
    const std::size_t keys = working_->tables.index().keys() + (cold.counts().keys / kShards);
    scan_budget_ -= static_cast<std::int64_t>(cold.scan_next_shard(keys < capacity_ / 2));
  }
}

// One pass over the shards takes about as many rows as there are cold keys. The sequence number
// selects the shard, so a short run continues where the previous run stopped.
void KeyCache::expire(Time limit) {
  constexpr std::uint64_t kLeastRows = 256;
  ColdKeys& cold = working_->cold;
  Progress& progress = working_->progress;
  const std::uint64_t before = std::exchange(expired_at_, progress.sequence);
  if (!cold.exist()) return;
  const std::uint64_t rows = std::bit_floor(std::max(kLeastRows, cold.counts().keys / kShards));
  const auto has_expired = [&](auto bytes) { return KeyTimes::read(bytes).mark < limit; };
  for (std::uint64_t turn = before / rows; turn < progress.sequence / rows; ++turn) {
    const auto shard = static_cast<std::uint32_t>(turn % kShards);
    if (earlier(limit, job_->ttl.value_or(Duration{}) / 4) <= last_limit_[shard]) continue;
    last_limit_[shard] = limit;
    progress.counters.keys_expired += cold.erase_matching({kKeyTimesTable, shard}, has_expired);
  }
}

// The keys get 5/8 of the limit. The filter of cold keys gets 1/8, and commits the rest.
void KeyCache::estimate_capacity() {
  constexpr std::size_t kSamples = 32;
  constexpr std::size_t kRowsPerEstimate = 8192;
  constexpr std::uint64_t kStride = 0x9E3779B97F4A7C15;
  KeyedTables& tables = working_->tables;
  const std::size_t keys = tables.index().keys();
  if (!job_->memory_limit || keys == 0) return;
  // Measuring a state serialises it, so large states are measured less often.
  const std::size_t rows = std::max(kRowsPerEstimate, sampled_bytes_ / 4);
  if (rows_since_ < rows && keys <= last_keys_ + (last_keys_ / 8)) return;
  rows_since_ = 0;
  last_keys_ = keys;

  const std::size_t samples = std::min(kSamples, keys);
  std::size_t bytes = 0;
  for (std::size_t taken = 0; taken < samples;) {
    const auto slot =
        static_cast<Slot>((((sampler_ += kStride) >> 32) * tables.index().size()) >> 32);
    if (!tables.index().is_used(slot)) continue;
    bytes += tables.memory(slot);
    ++taken;
  }
  sampled_bytes_ = bytes;
  // States can differ in size, so smooth the estimate over several samples.
  const double latest = static_cast<double>(bytes) / static_cast<double>(samples);
  key_bytes_ = key_bytes_ == 0 ? latest : key_bytes_ + ((latest - key_bytes_) / 4);
  capacity_ =
      static_cast<std::size_t>(static_cast<double>(*job_->memory_limit) * 5 / 8 / key_bytes_);
}

bool KeyCache::can_evict() {
  estimate_capacity();
  return working_->tables.index().keys() > capacity_ && working_->tables.has_committed_keys();
}

// The CLOCK algorithm: a key that has had a row since the hand last passed gets a second chance.
void KeyCache::evict() {
  constexpr std::size_t kLooksPerKey = 64;
  KeyedTables& tables = working_->tables;
  const KeyIndex& index = tables.index();
  if (index.keys() <= capacity_) return;
  std::size_t looks = std::min(2 * index.size(), kLooksPerKey * (index.keys() - capacity_));
  for (; looks > 0 && index.keys() > capacity_; --looks) {
    hand_ = hand_ + 1 < index.size() ? hand_ + 1 : 0;
    if (!index.is_used(hand_) || !tables.is_committed(hand_) || tables.take_recent(hand_)) continue;
    // The idle timeout applies only to keys in memory, so keep the keys that have held rows.
    if (job_->idle_timeout && tables.counts(hand_).held > 0) continue;
    working_->cold.evict(hand_);
    ++working_->progress.counters.keys_evicted;
  }
}

}  // namespace stillwell::detail
