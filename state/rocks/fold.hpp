#pragma once

#include "state/rocks/view.hpp"

namespace stillwell::rocks {

/// Moves a view's unfolded records into the entries, and frees their space. Commits may go on
/// meanwhile, but no other fold. What the store holds is the same at every moment, crash or not.
void fold(std::unique_ptr<View> view);

}  // namespace stillwell::rocks
