#pragma once

#include <algorithm>
#include <cmath>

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
  explicit LogisticRegression(Params params = {}) : GradientDescent(params) {}

  /// Predicts, then learns. Throws `UsageError` if the number of features has changed.
  Output update(State& state, const Observation& row) const;

 private:
  friend GradientDescent;

  static double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

  /// The loss's first derivative, and the most that its second can be.
  static double slope(double log_odds, double target) {
    return target > 0.5 ? -sigmoid(-log_odds) : sigmoid(log_odds);
  }
  static constexpr double kCurvature = 0.25;

  /// A rate that falls as the root of the rows, down to one that still follows a drift.
  static detail::LearningRates default_rates(double rows, double features) {
    const double rate = std::max(0.01, 1 / std::sqrt(rows * features));
    return {rate, rate};
  }
};

}  // namespace stillwell
