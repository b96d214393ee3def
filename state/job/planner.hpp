#pragma once

#include "state/job/plan.hpp"

namespace stillwell::detail {

/// Fills in a plan's reads, stages, filters and outputs. Throws `UsageError` if a stage reads a
/// column that cannot be there, or is of the wrong type.
void lay_out(const Job& job, Plan& plan);

}  // namespace stillwell::detail
