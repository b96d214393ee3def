#pragma once

#include <string>
#include <utility>
#include <vector>

#include "state/keyed/cold_keys.hpp"

namespace stillwell::detail {

/// Finds the keys that are due and not in memory. For each shard it lists only the earliest
/// deadlines, and scans the shard's stored deadlines again when the clock passes those.
class ColdDeadlines {
 public:
  explicit ColdDeadlines(const ColdKeys& cold) : cold_(&cold) {}

  /// Forgets a shard's deadlines, because they may have changed in the store.
  void invalidate(std::uint32_t shard);
  /// Notes the deadline of a key that leaves memory.
  void add(std::uint32_t shard, std::string_view key, Time due);

  /// No cold key is due before this.
  [[nodiscard]] Time earliest() const { return earliest_; }
  /// Returns every cold key that is due by `clock`, and perhaps some that are no longer cold.
  std::vector<std::string> take_due(Time clock);

 private:
  using Entry = std::pair<Time, std::string>;

  struct Shard {
    /// A min-heap with every cold key that is due before `unlisted`.
    std::vector<Entry> listed;
    Time unlisted = kNoTime;
  };

  const ColdKeys* cold_;
  std::vector<Shard> shards_;
  Time earliest_ = kNoTime;
};

}  // namespace stillwell::detail
