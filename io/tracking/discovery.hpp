#pragma once

#include <deque>
#include <set>
#include <string>

#include "io/tracking/read_plan.hpp"

// A survey compares the files that are there with those that the state knows, and says what to
// read. It is the one place that knows of renames, copies and truncation, so they are treated alike
// whether they happen while a job runs or while it is down.

namespace stillwell::detail {

/// Notes in the ledger where known files have gone. Throws `InputError` if a known path has other
/// bytes that the rules do not allow for.
ReadPlan discover_files(const Listing& listing, FileRegistry& registry, const DiscoveryRules& rules,
                        std::set<std::string>& warnings);

}  // namespace stillwell::detail
