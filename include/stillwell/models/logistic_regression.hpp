#pragma once

#include <algorithm>
#include <cmath>
#include <utility>

#include "stillwell/models/gradient_descent.hpp"

namespace stillwell {

/// Logistic regression by gradient descent on the log loss.
class LogisticRegression : public detail::GradientDescent<LogisticRegression> {
 public:
  struct Output {
    /// The probability that the target is true.
    double prediction = kMissing;
    Flag label{};
    STILLWELL_FIELDS(prediction, label)
  };

  static const Declaration<Params>& declaration();
  explicit LogisticRegression(Params params = {}) : GradientDescent(std::move(params)) {}

  /// Predicts, then learns. Throws `UsageError` if the number of features has changed.
  Output update(State& state, const Observation& row) const;

  /// The target as the model takes it, and the output for the linear part of a prediction.
  static double target_of(double given) { return given; }
  static Output output_of(double log_odds, double target);

 private:
  friend GradientDescent;

  static double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

  /// The loss's first derivative, and an upper bound on its second.
  static double slope(double log_odds, double target) {
    return target > 0.5 ? -sigmoid(-log_odds) : sigmoid(log_odds);
  }
  static constexpr double kCurvature = 0.25;

  /// The loss over the negative log-likelihood, and the second derivative of that likelihood.
  static constexpr double kLossScale = 1;
  static double curvature(double log_odds) {
    const double probability = sigmoid(log_odds);
    return std::max(probability * (1 - probability), 1e-9);
  }

  /// The rates decay to a floor that still tracks drift, and are lower for more features, since
  /// each adds noise. The intercept's rate starts high, to reach the odds of a rare class.
  static detail::LearningRates default_rates(const detail::TrainingProgress& progress) {
    const auto [optimizer, rows, features, effective_features] = progress;
    const double intercept = std::clamp(30 / rows, 0.01, 1.0);
    if (optimizer == Optimizer::Adam) return {std::min(0.01, 0.5 / features), intercept};
    if (optimizer == Optimizer::AdaGrad) return {0.5 / std::sqrt(features), intercept};
    return {std::max(std::min(0.01, 0.1 / effective_features), 1 / std::sqrt(rows * features)),
            intercept};
  }
};

}  // namespace stillwell
