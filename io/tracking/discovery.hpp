#pragma once

#include <set>
#include <string>

#include "io/tracking/read_plan.hpp"

namespace stillwell::detail {

/// Compares the files on disk with `registry`, records where known files have moved, and returns
/// what to read. Renames, copies and truncation are handled only here, so they are treated the same
/// whether the job was running or stopped. Throws `InputError` if the contents at a known path have
/// changed in a way that `rules` does not allow.
ReadPlan discover_files(const Listing& listing, FileRegistry& registry, const DiscoveryRules& rules,
                        std::set<std::string>& warnings);

}  // namespace stillwell::detail
