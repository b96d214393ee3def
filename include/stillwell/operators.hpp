#pragma once

// Each line below adds an operator to the build, the catalogue, the conformance suite and the
// benchmarks: `operators/some_name.hpp` and `.cpp` define the class `SomeName`.

#include "stillwell/core.hpp"
#include "stillwell/operators/changed.hpp"
#include "stillwell/operators/covariance.hpp"
#include "stillwell/operators/cusum.hpp"
#include "stillwell/operators/delta.hpp"
#include "stillwell/operators/ema.hpp"
#include "stillwell/operators/ew_std.hpp"
#include "stillwell/operators/ew_sum.hpp"
#include "stillwell/operators/ew_var.hpp"
#include "stillwell/operators/expr.hpp"
#include "stillwell/operators/fill_forward.hpp"
#include "stillwell/operators/histogram.hpp"
#include "stillwell/operators/ks.hpp"
#include "stillwell/operators/lag.hpp"
#include "stillwell/operators/mean.hpp"
#include "stillwell/operators/moments.hpp"
#include "stillwell/operators/quantile.hpp"
#include "stillwell/operators/rolling_mean.hpp"
#include "stillwell/operators/rolling_std.hpp"
#include "stillwell/operators/threshold.hpp"
