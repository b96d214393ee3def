#pragma once

#include <memory>
#include <string>
#include <vector>

#include "state/format/changes.hpp"

namespace stillwell::detail {

/// The states and positions of a group's partitions, as one store's. Its commit is the sum of
/// theirs. What only makes sense in one partition throws `UsageError`, which names `each`.
std::unique_ptr<Snapshot> union_snapshot(std::vector<std::unique_ptr<Snapshot>> partitions,
                                         std::string each);

}  // namespace stillwell::detail
