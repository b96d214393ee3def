#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "stillwell/state/shards.hpp"

namespace stillwell::detail {

/// Each shard's load, in any unit.
using ShardLoads = std::array<double, kShards>;

/// Maps each shard to a worker.
struct Assignment {
  std::size_t workers = 1;
  std::array<std::uint8_t, kShards> owners{};

  /// Each worker's load.
  [[nodiscard]] std::vector<double> totals(const ShardLoads& loads) const;

  /// Sets the number of workers. New workers take a fair share from the others, and the shards of
  /// removed workers go to the least loaded. No other shard moves.
  void resize(std::size_t count, const ShardLoads& loads);

  /// Elasticutor's rule (Wang et al., 2019): if the heaviest worker has 20% more load than the
  /// lightest, repeatedly moves its largest shard that is smaller than the gap to the lightest.
  void balance(const ShardLoads& loads);
};

}  // namespace stillwell::detail
