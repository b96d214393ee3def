#pragma once

#include <memory>
#include <string>
#include <vector>

#include "state/format/changes.hpp"

namespace stillwell::detail {

/// Combines the states and positions of a group's partitions into one snapshot, whose commit number
/// is the sum of theirs. Per-partition reads throw a `UsageError` that suggests `partition_url`.
std::unique_ptr<Snapshot> union_snapshot(std::vector<std::unique_ptr<Snapshot>> partitions,
                                         std::string partition_url);

}  // namespace stillwell::detail
