#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "state/format/changes.hpp"
#include "stillwell/state/job.hpp"

namespace stillwell::detail {

/// A job's place in a store that an earlier form of it may have written.
struct JobUpgrade {
  /// The description to commit.
  Value job;
  /// For each stage, the table of its states.
  std::vector<std::uint32_t> tables{};
  std::vector<std::string> notices{};
  /// What has to be rewritten or dropped, as one commit that must come before any other.
  std::vector<Changes> migration{};
};

/// Readies the store, which may be null, for a job, and writes nothing. Throws `UsageError`, with
/// the differences, if the user must choose.
JobUpgrade plan_upgrade(Store* store, const Job& job, const JobChange& change);

}  // namespace stillwell::detail
