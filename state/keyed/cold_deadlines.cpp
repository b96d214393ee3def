#include "state/keyed/cold_deadlines.hpp"

#include <algorithm>
#include <functional>

#include "state/format/key_times.hpp"
#include "state/format/layout.hpp"

namespace stillwell::detail {

void ColdDeadlines::invalidate(std::uint32_t shard) {
  shards_.resize(kShards);
  shards_[shard] = {};
  earliest_ = kNoTime;
}

void ColdDeadlines::add(std::uint32_t shard, std::string_view key, Time due) {
  // Listing a fixed share of the keys bounds both the memory and the scans for each key.
  constexpr std::size_t kLeastListed = 16;
  constexpr std::size_t kKeysPerListed = 16;
  shards_.resize(kShards);
  Shard& to = shards_[shard];
  if (due == kNoTime || due >= to.unlisted) return;
  earliest_ = std::min(earliest_, due);
  to.listed.emplace_back(due, key);
  std::ranges::push_heap(to.listed, std::greater{});
  const std::size_t most =
      std::max<std::size_t>(kLeastListed, cold_->counts().keys / kShards / kKeysPerListed);
  if (to.listed.size() <= 2 * most) return;
  std::ranges::sort(to.listed);  // A sorted array is a min-heap too.
  to.unlisted = std::min(to.unlisted, to.listed[most].first);
  to.listed.resize(most);
}

std::vector<std::string> ColdDeadlines::take_due(Time clock) {
  std::vector<std::string> keys;
  if (clock < earliest_ || cold_->counts().waiting() == 0) return keys;
  shards_.resize(kShards);
  Time earliest = Time::max();
  for (std::uint32_t index = 0; index < kShards; ++index) {
    Shard& shard = shards_[index];
    if (shard.unlisted <= clock) {
      shard = {.listed = {}, .unlisted = Time::max()};
      cold_->scan({kDeadlinesTable, index}, [&](std::string_view key, std::string_view bytes) {
        InputArchive archive{bytes};
        KeyDeadline deadline;
        archive(deadline);
        if (deadline.due != kNoTime && deadline.due <= clock) {
          keys.emplace_back(key);
        } else {
          add(index, key, deadline.due);
        }
      });
    }
    for (; !shard.listed.empty() && shard.listed.front().first <= clock; shard.listed.pop_back()) {
      std::ranges::pop_heap(shard.listed, std::greater{});
      keys.push_back(std::move(shard.listed.back().second));
    }
    earliest = std::min(earliest, shard.unlisted);
    if (!shard.listed.empty()) earliest = std::min(earliest, shard.listed.front().first);
  }
  earliest_ = earliest;
  return keys;
}

}  // namespace stillwell::detail
