#pragma once

// Boost.Math is slow to compile, so it is used only behind these functions.

namespace stillwell::detail {

/// P(K > x), where K has Kolmogorov's distribution.
double kolmogorov_survival(double x);

}  // namespace stillwell::detail
