#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "stillwell/models/standard_scaler.hpp"

namespace stillwell {

enum class Optimizer : std::uint8_t { Sgd, AdaGrad, Adam };

struct GradientDescentParams {
  Optimizer optimizer = Optimizer::Sgd;
  std::optional<double> lr{};
  std::optional<double> intercept_lr{};
  double l1 = 0;
  double l2 = 0;
  bool standardize = true;
  bool limit_step = true;
  std::optional<double> clip_gradient{};
  double beta_1 = 0.9;
  double beta_2 = 0.999;
  double eps = 1e-8;
};

namespace detail {

/// The first training row fixes the number of features. Vectors that are not needed stay empty.
struct GradientDescentState {
  std::int64_t count = 0;
  /// The intercept and the weights apply to the standardised features.
  double intercept = 0;
  std::vector<double> weights;
  Scales scales;
  /// Adam's average of each gradient.
  std::vector<double> momentum;
  /// AdaGrad's sum, or Adam's average, of each squared gradient.
  std::vector<double> squares;
  /// The most that `l1` could have moved a weight so far, and how far it has moved each.
  double l1_due = 0;
  std::vector<double> l1_applied;
  STILLWELL_FIELDS(count, intercept, weights, scales, momentum, squares, l1_due, l1_applied)
};

/// A linear model that takes one step down the gradient of its loss at each row. `Op` says what
/// the loss is, as `LinearRegression` and `LogisticRegression` do.
template <class Op>
class GradientDescent : public BuiltIn<Op, GradientDescentParams> {
 public:
  using Input = Observation;
  using State = GradientDescentState;
  static constexpr std::size_t kMostFeatures = 4096;

  /// In the data's own units, with the intercept first.
  [[nodiscard]] std::vector<double> coefficients(const State& state) const;

  [[nodiscard]] Arity arity() const { return {1, kMostFeatures}; }
  [[nodiscard]] Value derived(const State& state) const;
  void check(const State& state) const;

 protected:
  explicit GradientDescent(GradientDescentParams params)
      : BuiltIn<Op, GradientDescentParams>(params) {}

  /// Returns the intercept plus the weighted features, and then learns unless `target` is missing.
  /// Throws `UsageError` if the number of features has changed.
  double predict_and_learn(State& state, Numbers features, double target) const;
};

/// How far one unit of gradient moves a weight, and the intercept.
struct LearningRates {
  double weights;
  double intercept;
};

/// The inputs from which a model chooses its default learning rates.
struct TrainingProgress {
  Optimizer optimizer;
  double rows;
  double features;
  /// The number of features, with each indicator counted by its fraction of a full step.
  double effective_features;
};

/// Declares the parameters in `GradientDescentParams`.
Declaration<GradientDescentParams> declare_gradient_descent(std::string name, std::string help);

}  // namespace detail

}  // namespace stillwell
