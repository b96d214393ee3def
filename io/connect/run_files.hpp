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

/// Whether a run without a store implies `SinkOptions::overwrite` for an output. It does not for
/// one in parts, whose sink tells an earlier such run's files from an archive.
bool is_overwritten_without_store(const std::string& location, std::optional<Format> format = {});

}  // namespace stillwell::detail
