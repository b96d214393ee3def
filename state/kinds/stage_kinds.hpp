#pragma once

#include "stillwell/core/catalogue.hpp"
#include "stillwell/state/job.hpp"

namespace stillwell::detail {

/// Like `Catalogue::make`, but also makes a `window`, a `silence`, and a `lookup` whose `table` is
/// an object with a list of cells for each column. A window's `aggregate` is an object with a
/// `make_stage` description, less the name, for each aggregate.
AnyOperator make_operator(const Value& description, const Catalogue& catalogue,
                          std::size_t inputs = 0);

/// Makes a stage from its job-file form: `name`, `input`, `target`, `by` and `when`, beside the
/// operator's description.
Stage make_stage(const Value& settings, const Catalogue& catalogue);
/// The inverse of `make_stage`, without `name`.
Value stage_settings(const Stage& stage);

}  // namespace stillwell::detail
