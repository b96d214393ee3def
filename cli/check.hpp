#pragma once

#include "run_plan.hpp"

namespace stillwell::detail::cli {

/// Opens a plan's store, inputs and outputs without writing anything, and throws what a run would
/// throw before its first row. Returns warnings, such as for what could not be checked.
std::vector<std::string> check_plan(RunPlan plan);

}  // namespace stillwell::detail::cli
