#pragma once

#include "stillwell/io/job_file.hpp"

namespace stillwell::detail {

/// Builds a stage from `name`, `input`, an optional `target`, and the operator's description.
Stage make_stage(const Value& settings, const Catalogue& catalogue);

}  // namespace stillwell::detail
