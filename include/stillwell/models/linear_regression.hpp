#pragma once

#include <algorithm>
#include <utility>

#include "stillwell/models/gradient_descent.hpp"

namespace stillwell {

/// Linear regression by gradient descent on the squared error.
class LinearRegression : public detail::GradientDescent<LinearRegression> {
 public:
  struct Output {
    double prediction = kMissing;
    double residual = kMissing;
    STILLWELL_FIELDS(prediction, residual)
  };

  static const Declaration<Params>& declaration();
  explicit LinearRegression(Params params = {}) : GradientDescent(std::move(params)) {}

  /// Predicts, then learns. Throws `UsageError` if the number of features has changed.
  Output update(State& state, const Observation& row) const;

  /// The target as the model takes it, and the output for the linear part of a prediction.
  static double target_of(double given);
  static Output output_of(double prediction, double target) {
    return {prediction, target - prediction};
  }

 private:
  friend GradientDescent;

  /// The loss's first derivative, and an upper bound on its second.
  static double slope(double prediction, double target) { return 2 * (prediction - target); }
  static constexpr double kCurvature = 2;

  /// The loss over the negative log-likelihood, and the second derivative of that likelihood.
  static constexpr double kLossScale = 2;
  static double curvature(double /*prediction*/) { return 1; }

  /// The intercept starts as the mean of the targets. The weights' noise grows with their number
  /// times their rate, so many features get a lower one.
  static detail::LearningRates default_rates(const detail::TrainingProgress& progress) {
    if (progress.optimizer != Optimizer::Sgd) return {0.1, 0.01};
    return {std::min(0.01, 0.2 / progress.effective_features), std::max(0.01, 0.5 / progress.rows)};
  }
};

}  // namespace stillwell
