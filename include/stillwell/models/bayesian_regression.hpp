#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "stillwell/models/rls.hpp"

namespace stillwell {

struct BayesianRegressionParams {
  double alpha = 1;
  std::optional<double> beta{};
  double forgetting = 1;
  bool intercept = true;
};

/// Linear regression with a Gaussian prior. The posterior mean is the ridge fit with the penalty
/// alpha / beta, and a new row's variance is the noise's times 1 + x' inverse(X'X + penalty) x.
/// Both come from one pass through the factor that `Rls` keeps.
class BayesianRegression : public detail::BuiltIn<BayesianRegression, BayesianRegressionParams> {
 public:
  using Input = Observation;
  static constexpr std::size_t kMostFeatures = Rls::kMostFeatures;

  struct Output {
    double prediction = kMissing;
    double std = kMissing;
    STILLWELL_FIELDS(prediction, std)
  };

  struct State {
    Rls::State fit;
    /// The number of rows learnt from, discounted by forgetting.
    double count = 0;
    /// The fit's sum of squared residuals, with its penalty.
    double squares = 0;
    STILLWELL_FIELDS(fit, count, squares)
  };

  static const Declaration<Params>& declaration();
  explicit BayesianRegression(Params params = {});

  /// Predicts, then learns. Throws `UsageError` if the number of features has changed.
  Output update(State& state, const Observation& row) const;

  /// Throws `UsageError` if the two differ in their number of features.
  void merge(State& into, const State& other) const;
  [[nodiscard]] bool can_merge() const { return params().forgetting == 1; }

  /// The posterior mean: the intercept first, if there is one.
  [[nodiscard]] std::vector<double> coefficients(const State& state) const;

  [[nodiscard]] Arity arity() const { return {1, kMostFeatures}; }
  [[nodiscard]] Value derived(const State& state) const;
  void check(const State& state) const;

 private:
  [[nodiscard]] double noise_variance(const State& state) const;

  RlsParams ridge_;
};

}  // namespace stillwell
