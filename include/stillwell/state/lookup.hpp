#pragma once

#include <string>

#include "stillwell/state/frame.hpp"
#include "stillwell/state/job.hpp"

namespace stillwell {

/// An operator whose stage adds the cells that `table` has for each row's key. The table has the
/// stage's key columns, and each of its other columns is an output. `path` is the file that it was
/// read from, if any, and is only used to write the job as a job file.
AnyOperator lookup(Table table, const std::string& path = {});

}  // namespace stillwell
