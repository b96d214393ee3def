#pragma once

// Each line below adds a model, in the same way as a line of operators.hpp adds an operator.

#include "stillwell/core.hpp"
#include "stillwell/core/cereal.hpp"
#include "stillwell/models/bayesian_regression.hpp"
#include "stillwell/models/geofence.hpp"
#include "stillwell/models/gps.hpp"
#include "stillwell/models/half_space_trees.hpp"
#include "stillwell/models/holt_winters.hpp"
#include "stillwell/models/kalman.hpp"
#include "stillwell/models/kinematic.hpp"
#include "stillwell/models/linear_regression.hpp"
#include "stillwell/models/logistic_regression.hpp"
#include "stillwell/models/metrics.hpp"
#include "stillwell/models/rls.hpp"
#include "stillwell/models/standard_scaler.hpp"
