#include "state/keyed/key_cache.hpp"

#include <bit>
#include <utility>

#include "state/format/key_times.hpp"

namespace stillwell::detail {

void KeyCache::start() {
  constexpr std::int64_t kFirstBytes = std::int64_t{1} << 20;
  expired_at_ = working_->progress.sequence;
  // What keys take in memory is not known yet.
  credit_ = std::min(kFirstBytes, job_->memory_limit.value_or(64 * kFirstBytes) / 64);
  while (credit_ > 0 && working_->cold.has_unseen_shard()) {
    credit_ -= static_cast<std::int64_t>(working_->cold.see_next_shard(true));
  }
}

// Scanning costs far less for each key than single reads, but makes rows wait for keys that they do
// not need. So the two get about the same time, until every shard has been seen.
void KeyCache::fetch(std::vector<Slot>& created, std::size_t rows) {
  constexpr std::int64_t kBytesPerRead = 512;
  rows_since_ += rows;
  ColdKeys& cold = working_->cold;
  if (!cold.exist() || created.empty()) return;
  credit_ += kBytesPerRead * static_cast<std::int64_t>(cold.fetch(created, *threads_));
  while (credit_ > 0 && cold.has_unseen_shard()) {
    estimate_capacity();
    const std::size_t keys = working_->tables.index().keys() + (cold.counts().keys / kShards);
    credit_ -= static_cast<std::int64_t>(cold.see_next_shard(keys < capacity_ / 2));
  }
}

// A round has about as many rows as there are cold keys. The sequence number says whose turn it is,
// so short runs go on where the last one stopped.
void KeyCache::expire(Time limit) {
  constexpr std::uint64_t kLeastRows = 256;
  ColdKeys& cold = working_->cold;
  Progress& progress = working_->progress;
  const std::uint64_t before = std::exchange(expired_at_, progress.sequence);
  if (!cold.exist()) return;
  const std::uint64_t rows = std::bit_floor(std::max(kLeastRows, cold.counts().keys / kShards));
  for (std::uint64_t turn = before / rows; turn < progress.sequence / rows; ++turn) {
    const auto shard = static_cast<std::uint32_t>(turn % kShards);
    if (earlier(limit, job_->ttl.value_or(Duration{}) / 4) <= swept_[shard]) continue;
    swept_[shard] = limit;
    progress.counters.keys_expired += cold.erase_chosen(
        shard, {kKeyTimesPart,
                [&](std::string_view bytes) { return KeyTimes::read(bytes).mark < limit; }});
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
  // Measuring a state means saving it, so large ones are measured less often.
  const std::size_t rows = std::max(kRowsPerEstimate, sampled_bytes_ / 4);
  if (rows_since_ < rows && keys <= keys_then_ + (keys_then_ / 8)) return;
  rows_since_ = 0;
  keys_then_ = keys;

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
  // Where states differ in size, one sample is not enough.
  const double latest = static_cast<double>(bytes) / static_cast<double>(samples);
  key_bytes_ = key_bytes_ == 0 ? latest : key_bytes_ + ((latest - key_bytes_) / 4);
  capacity_ =
      static_cast<std::size_t>(static_cast<double>(*job_->memory_limit) * 5 / 8 / key_bytes_);
}

bool KeyCache::can_evict() {
  estimate_capacity();
  return working_->tables.index().keys() > capacity_ && working_->tables.has_committed_keys();
}

// The clock algorithm: a key that has had a row since the hand last passed gets another round.
void KeyCache::evict() {
  constexpr std::size_t kLooksPerKey = 64;
  KeyedTables& tables = working_->tables;
  const KeyIndex& index = tables.index();
  if (index.keys() <= capacity_) return;
  std::size_t looks = std::min(2 * index.size(), kLooksPerKey * (index.keys() - capacity_));
  for (; looks > 0 && index.keys() > capacity_; --looks) {
    hand_ = hand_ + 1 < index.size() ? hand_ + 1 : 0;
    if (!index.is_used(hand_) || !tables.is_committed(hand_) || tables.take_recent(hand_)) continue;
    // Only a key in memory is watched for being idle.
    if (job_->idle_timeout && tables.counts(hand_).held > 0) continue;
    working_->cold.evict(hand_);
    ++working_->progress.counters.keys_evicted;
  }
}

}  // namespace stillwell::detail
