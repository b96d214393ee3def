#pragma once

#include <functional>

#include "state/runtime/pipeline_access.hpp"
#include "stillwell/io/files.hpp"

namespace stillwell::detail {

/// Like `run_ends` to the job's destinations, but stops once all are open, and writes nothing. An
/// output for which `may_mismatch` is true need not match the store. `is_live` is as for
/// `check_run`.
RunCheck check_ends(Pipeline& pipeline, std::vector<InputEnd> inputs, FileRunOptions options,
                    const std::function<bool(const std::string& location)>& may_mismatch,
                    bool is_live);

}  // namespace stillwell::detail
