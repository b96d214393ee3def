#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "stillwell/core/declaration.hpp"
#include "stillwell/core/inputs.hpp"

// Maximum-likelihood estimation. The `fit_` functions are each a `Fit`.

namespace stillwell::detail {

Value fit_kalman(const Value& given, std::span<const History> histories);
Value fit_kinematic(const Value& given, std::span<const History> histories);
Value fit_holt_winters(const Value& given, std::span<const History> histories);

using Objective = std::function<double(std::span<const double>)>;

/// The lowest of the minima that BFGS finds from the few best `starts`. The variables should have
/// a scale near 1. Throws `InputError` if the objective is finite at no start.
std::vector<double> minimise(const Objective& objective, std::vector<std::vector<double>> starts);

using Residuals = std::function<std::vector<double>(std::span<const double>)>;

/// The least sum of squares that Levenberg and Marquardt's method finds from the few best `starts`.
/// The first `shares` variables stay in [0, 1]. The residuals should be nearly linear in the
/// others, which should have a scale near 1. `residuals` returns none for a point that is not
/// allowed.
std::vector<double> minimise_squares(const Residuals& residuals, std::size_t shares,
                                     std::vector<std::vector<double>> starts);

/// Throws unless the histories suit an operator, and have `least` rows with a reading.
void check_histories(const OperatorInfo& info, std::span<const History> histories, Arity arity,
                     bool needs_time, std::size_t least);

/// The mean squared change between an input's successive readings, or 0 if it has none.
double mean_squared_change(std::span<const History> histories, std::size_t input);

/// Rounds an estimate to the significant digits that the search determines.
double rounded_estimate(double estimate, int digits = 7);

}  // namespace stillwell::detail
