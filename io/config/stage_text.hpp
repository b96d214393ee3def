#pragma once

#include "stillwell/io/job_file.hpp"

namespace stillwell::detail {

/// A stage from an object with `name`, `input`, perhaps `target`, and its operator's description.
Stage make_stage(const Value& settings, const Catalogue& catalogue);

}  // namespace stillwell::detail
