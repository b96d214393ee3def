#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

#include "state/job/plan.hpp"

namespace stillwell::detail {

/// Judges the names that a job reads and that no message is known to have had, which are among the
/// source's `columns`. Throws `UsageError` for one that resembles another column or a stage's
/// output, and returns a warning for each of the others.
std::vector<std::string> check_unseen_columns(const Plan& plan,
                                              std::span<const std::string> columns,
                                              const std::multiset<std::string>& unseen);

}  // namespace stillwell::detail
