#pragma once

#include "state/stages/stage_runner.hpp"

namespace stillwell::detail {

/// A stage's first runner adds its tables to the working state. Later runners share `first`'s.
std::unique_ptr<StageRunner> make_runner(const Context& context, std::size_t index,
                                         const StageRunner* first = nullptr);

}  // namespace stillwell::detail
