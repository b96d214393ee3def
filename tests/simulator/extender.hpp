#pragma once

#include "dice.hpp"
#include "simulator/scenario.hpp"

namespace stillwell::simulator {

/// Adds a random mix to a basic scenario: a lookup, conditions, a second key, late labels,
/// silences, a window and a second output, with edits of the new stages, and rows with wild times.
void extend(Scenario& scenario, Dice& dice);

}  // namespace stillwell::simulator
