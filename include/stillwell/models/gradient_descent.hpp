#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "stillwell/core/any_operator.hpp"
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
  // A model with these reads texts, so it runs only in a pipeline or as an `AnyOperator`.
  std::vector<std::string> categorical{};
  std::optional<std::int64_t> buckets{};
  ColumnName label_by{};
  Extent wait{};
  std::optional<std::int64_t> max_rows{};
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

/// Those of a row's categories that have weights. See models/categories.hpp.
struct Category;
using Categories = std::span<const Category>;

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

  [[nodiscard]] Arity arity() const;
  [[nodiscard]] bool needs_time() const { return !this->params().label_by.empty(); }
  [[nodiscard]] Value derived(const State& state) const;
  void check(const State& state) const;

  /// The model with a batch loop that reads texts, if it has `categorical` or `label_by`.
  [[nodiscard]] std::optional<AnyOperator> erased() const;

  /// Returns the intercept plus the weighted features and the weights of the row's `categories`,
  /// and then learns unless `target` is missing. Throws `UsageError` if the number of features has
  /// changed.
  double predict_and_learn(State& state, Numbers features, double target,
                           Categories categories) const;

 protected:
  explicit GradientDescent(GradientDescentParams params);

  /// `predict_and_learn` for a row of numbers. Throws `UsageError` if the model needs other cells.
  double take_numbers(State& state, Numbers features, double target) const;

 private:
  void learn(State& state, std::span<const double> x, double target, Categories categories) const;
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
