#pragma once

#include <cstddef>
#include <vector>

#include "stillwell/core/chain.hpp"

namespace stillwell {

struct RlsParams {
  double forgetting = 1;
  double l2 = 0;
  bool intercept = true;
};

/// Recursive least squares, as a QR factorisation that each row updates by Givens rotations without
/// square roots (Gentleman 1973). No inverse is kept, so constant inputs cannot cause covariance
/// wind-up: with forgetting, the weights only shrink.
class Rls : public detail::BuiltIn<Rls, RlsParams> {
 public:
  using Input = Observation;
  static constexpr std::size_t kMostFeatures = 512;

  struct Output {
    double prediction = kMissing;
    double residual = kMissing;
    STILLWELL_FIELDS(prediction, residual)
  };

  /// With U unit upper triangular, X'X = U' diag(weights) U, and U coefficients = t. Both vectors
  /// are empty until the first row, which fixes the number of features.
  struct State {
    std::vector<double> weights;
    /// Row after row: U to the right of its diagonal, then t.
    std::vector<double> factor;
    STILLWELL_FIELDS(weights, factor)
  };

  static const Declaration<Params>& declaration();
  explicit Rls(Params params = {}) : OperatorBase(params) {}

  /// Predicts, then learns. Throws `UsageError` if the number of features has changed.
  Output update(State& state, const Observation& row) const;

  /// Throws `UsageError` if the two differ in their number of features.
  void merge(State& into, const State& other) const;
  [[nodiscard]] bool can_merge() const { return params().forgetting == 1; }

  /// The intercept first, if there is one.
  [[nodiscard]] std::vector<double> coefficients(const State& state) const;

  [[nodiscard]] Arity arity() const { return {1, kMostFeatures}; }
  [[nodiscard]] Value derived(const State& state) const;
  void check(const State& state) const;
};

}  // namespace stillwell
