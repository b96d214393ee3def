#pragma once

// Each line below adds a model, in the same way as a line of operators.hpp adds an operator.

#include "stillwell/core.hpp"
#include "stillwell/models/gps.hpp"
#include "stillwell/models/kalman.hpp"
#include "stillwell/models/kinematic.hpp"
#include "stillwell/models/rls.hpp"
