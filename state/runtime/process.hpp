#pragma once

#include "state/runtime/pipeline_impl.hpp"

namespace stillwell::detail {

/// Processes a frame, if there is one, and then flushes keys, if that is requested.
Results process(PipelineImpl& pipeline, const Frame* frame, const ProcessOptions& options,
                const std::optional<FlushRequest>& flush);

}  // namespace stillwell::detail
