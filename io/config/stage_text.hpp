#pragma once

#include <string_view>

#include "stillwell/core/catalogue.hpp"

// Converts the text of `--stage` to the job-file form of a stage.

namespace stillwell::detail {

/// Parses a named stage, such as `smooth=ema(temp, alpha=0.1)`.
Value parse_stage_text(std::string_view text, const Catalogue& catalogue);
/// Parses a stage without a name, such as `max(price)`.
Value parse_aggregate_text(std::string_view text, const Catalogue& catalogue);

/// Whether an operator is a stage of its own, which is not in the catalogue and cannot be chained.
inline bool is_whole_stage(const Value& op) {
  return op == Value{"window"} || op == Value{"silence"} || op == Value{"lookup"};
}

}  // namespace stillwell::detail
