#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <vector>

#include "features.hpp"
#include "stillwell/models/filter_rules.hpp"
#include "stillwell/models/rls.hpp"

// The QR factorisation shared by `rls` and `bayesian_regression`.

namespace stillwell::detail::least_squares {

/// Weights are dropped before they turn subnormal, which is slow.
inline constexpr double kSmallestWeight = 1e-290;

/// A row during elimination: its terms, then its target.
struct Row {
  std::array<double, Rls::kMostFeatures + 2> x;
  std::array<double, Rls::kMostFeatures + 2> magnitude;
};

/// A row's statistics under the fit of the earlier rows.
struct Outcome {
  double prediction = 0;
  /// x' inverse(X'X) x.
  double leverage = 0;
  /// What the row adds to the penalised sum of squared residuals.
  double squares = 0;
};

/// The number of features, or 0 until the first row has been learnt.
inline std::size_t features(const Rls::State& state, const RlsParams& params) {
  return state.weights.empty() ? 0 : state.weights.size() - (params.intercept ? 1 : 0);
}

/// The factor of the penalty alone.
Rls::State prior(const RlsParams& params, std::size_t features);

/// Eliminates the row's terms one by one, multiplying the factor's weights by `forgetting` and
/// adding the row with the given `weight`: 0 changes nothing, and -1 removes a row. Inlined, so
/// that a caller pays only for the results that it reads.
[[gnu::always_inline]] inline Outcome rotate(Rls::State& state, Row& row, double weight,
                                             double forgetting = 1) {
  const std::size_t terms = state.weights.size();
  Outcome outcome;
  double* u = state.factor.data();
  for (std::size_t i = 0; i < terms; u += terms - i, ++i) {
    const double past = state.weights[i];
    if (forgetting != 1) state.weights[i] = past < kSmallestWeight ? 0 : past * forgetting;
    const double pivot = row.x[i];
    // Skipping rounding error keeps collinear features, in any units, from being fitted to noise.
    if (std::abs(pivot) <= kRoundingError * row.magnitude[i]) continue;
    const std::size_t width = terms - i;
    outcome.prediction += pivot * u[width - 1];
    outcome.leverage += pivot * pivot / past;

    double keep = 1;
    double gain = 0;
    // Only one of two equal penalties is ever removed, so more than half is rounding error.
    const double added = std::max(weight * pivot * pivot, -state.weights[i] / 2);
    if (std::abs(added) > 0) {
      const double total = state.weights[i] + added;
      keep = state.weights[i] / total;
      gain = weight * pivot / total;
      state.weights[i] = total;
      weight *= keep;
    }
    for (std::size_t k = 0; k < width; ++k) {
      const double before = row.x[i + 1 + k];
      const double explained = pivot * u[k];
      const double after = row.x[i + 1 + k] = before - explained;
      row.magnitude[i + 1 + k] += std::abs(explained);
      // The two are equal in exact arithmetic. The first rounds less, but cancels when the row
      // outweighs the past.
      if (gain != 0) u[k] = keep >= 0.5 ? u[k] + (gain * after) : (keep * u[k]) + (gain * before);
    }
  }
  outcome.squares = weight * row.x[terms] * row.x[terms];
  return outcome;
}

/// Predicts a row whose features are usable, and learns from it if its target is too.
[[gnu::always_inline]] inline Outcome update(Rls::State& state, const RlsParams& params,
                                             const Observation& observed) {
  const bool learns = is_usable(observed.target);
  if (learns && state.weights.empty()) state = prior(params, observed.features.size());

  const std::size_t first = params.intercept ? 1 : 0;
  const std::size_t terms = first + observed.features.size();
  Row row;
  row.x[0] = 1;
  std::ranges::copy(observed.features, row.x.begin() + first);
  row.x[terms] = learns ? observed.target : 0;
  for (std::size_t i = 0; i <= terms; ++i) row.magnitude[i] = std::abs(row.x[i]);
  return rotate(state, row, learns ? 1 : 0, learns ? params.forgetting : 1);
}

/// Makes `into` the factor of both sets of rows, with the penalty counted once. Returns the
/// increase over the two sums of squared residuals. `into` must be empty or as large as `other`.
double merge(Rls::State& into, const Rls::State& other, const RlsParams& params);

std::vector<double> coefficients(const Rls::State& state);

void check(const Rls::State& state, const RlsParams& params);

}  // namespace stillwell::detail::least_squares
