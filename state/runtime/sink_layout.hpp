#pragma once

#include <span>
#include <string>
#include <vector>

#include "state/job/plan.hpp"
#include "stillwell/state/sink.hpp"

namespace stillwell::detail {

/// The names and types of the columns that a sink receives from an open source. `source_columns`
/// are those that the source has, `columns` those that reach the sink, and `chosen` any that the
/// sink's route selects.
Layout sink_layout(const Plan& plan, const Source& source,
                   std::span<const std::string> source_columns,
                   const std::vector<std::string>& columns, const std::vector<std::string>& chosen);

}  // namespace stillwell::detail
