#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "stillwell/state/shards.hpp"

// Which worker has which shard.

namespace stillwell::detail {

/// Each shard's load, in any unit.
using ShardLoads = std::array<double, kShards>;

struct Assignment {
  std::size_t workers = 1;
  std::array<std::uint8_t, kShards> owners{};

  /// Each worker's load.
  [[nodiscard]] std::vector<double> totals(const ShardLoads& loads) const;

  /// New workers take their share from the others, and the shards of those that go are dealt to the
  /// lightest. No other shard moves.
  void resize(std::size_t count, const ShardLoads& loads);

  /// Elasticutor's rule (Wang et al., 2019): if the heaviest worker has 20% more than the lightest,
  /// it gives that one its largest shard that is smaller than the gap, and so on.
  void balance(const ShardLoads& loads);
};

}  // namespace stillwell::detail
