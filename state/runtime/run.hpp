#pragma once

#include "state/runtime/pipeline_impl.hpp"

namespace stillwell::detail {

/// Implements `Pipeline::run`.
void run(PipelineImpl& pipeline, Source& source, Sink& sink, const RunOptions& options);

}  // namespace stillwell::detail
