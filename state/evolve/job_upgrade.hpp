#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "state/format/changes.hpp"
#include "stillwell/state/job.hpp"

namespace stillwell::detail {

/// The plan for running a job on a store that an earlier version of the job may have written.
struct JobUpgrade {
  /// The job description to commit.
  Value job;
  /// For each stage, the table of its states.
  std::vector<std::uint32_t> tables{};
  std::vector<std::string> notices{};
  /// The entries to rewrite or drop, as one commit that must precede any other change to them.
  std::vector<Changes> migration{};
};

/// Prepares the store, which may be null, for a job, without writing to it. Throws `UsageError`,
/// listing the differences, if the user must decide what to keep.
JobUpgrade plan_upgrade(Store* store, const Job& job, const JobChange& change);

}  // namespace stillwell::detail
