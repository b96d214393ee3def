#include "stillwell/models/gradient_descent.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "categories.hpp"
#include "extended_descent.hpp"
#include "features.hpp"
#include "stillwell/core/text.hpp"
#include "stillwell/models/linear_regression.hpp"
#include "stillwell/models/logistic_regression.hpp"

namespace stillwell::detail {
namespace {

/// An untrained model, with each vector sized as the parameters require.
GradientDescentState blank(const GradientDescentParams& params, std::size_t features) {
  const auto zeros = [&](bool needed) { return std::vector<double>(needed ? features : 0); };
  return {.weights = zeros(true),
          .scales = Scales::blank(params.standardize ? features : 0),
          .momentum = zeros(params.optimizer == Optimizer::Adam),
          .squares = zeros(params.optimizer != Optimizer::Sgd),
          .l1_applied = zeros(params.l1 > 0)};
}

double linear_part(const GradientDescentState& state, std::span<const double> x,
                   Categories categories) {
  double sum = std::inner_product(x.begin(), x.end(), state.weights.begin(), 0.0) + state.intercept;
  for (const Category& category : categories) sum += category.effect();
  return sum;
}

/// Fills in the defaults that apply only with `categorical` or `label_by`.
GradientDescentParams with_defaults(GradientDescentParams params) {
  if (!params.categorical.empty() && !params.buckets) params.buckets = std::int64_t{1} << 22;
  if (!params.label_by.empty() && !params.max_rows) params.max_rows = kMaxWindowRows;
  return params;
}

std::size_t named_columns(const GradientDescentParams& params) {
  return params.categorical.size() + (params.label_by.empty() ? 0 : 1);
}

/// Flushes subnormals, which are slow, to 0. A constant feature's gradient averages decay to them.
double flushed(double x) { return std::abs(x) < std::numeric_limits<double>::min() ? 0 : x; }

/// The fraction of a full step that a standardised feature's weight takes. Standardising inflates a
/// rare indicator until one row would decide its weight, and the fraction compensates.
double step_share(const Scales& scales, std::size_t i) {
  const double of_indicator = scales.mean[i] * (1 - scales.mean[i]);
  return std::abs(scales.var[i] - of_indicator) <= 1e-9 * of_indicator ? 4 * of_indicator : 1;
}

/// Weights, and the optimiser's state for each. Those that it does not need may be empty.
struct Trainable {
  std::span<double> weights;
  std::span<double> momentum;
  std::span<double> squares;
  std::int64_t count;
};

/// Moves the weights against the gradient of a loss that has this `slope` at the features `x`.
void descend(const GradientDescentParams& params, const Trainable& state, std::span<const double> x,
             const double* shares, double slope, double rate) {
  const std::span<double> weights = state.weights;
  const auto gradient = [&](std::size_t i) {
    return std::clamp((slope * x[i]) + (params.l2 * weights[i]), -kLargest, kLargest);
  };
  switch (params.optimizer) {
    case Optimizer::Sgd:
      for (std::size_t i = 0; i < x.size(); ++i) {
        weights[i] -= shares[i] * ((rate * slope * x[i]) + (rate * params.l2 * weights[i]));
      }
      break;
    case Optimizer::AdaGrad:
      for (std::size_t i = 0; i < x.size(); ++i) {
        const double g = gradient(i);
        state.squares[i] += g * g;
        weights[i] -= shares[i] * rate * g / std::sqrt(state.squares[i] + params.eps);
      }
      break;
    case Optimizer::Adam:
      const auto rows = static_cast<double>(state.count);
      rate *= std::sqrt(1 - std::pow(params.beta_2, rows)) / (1 - std::pow(params.beta_1, rows));
      for (std::size_t i = 0; i < x.size(); ++i) {
        const double g = gradient(i);
        double& m = state.momentum[i];
        double& v = state.squares[i];
        m = flushed((params.beta_1 * m) + ((1 - params.beta_1) * g));
        v = flushed((params.beta_2 * v) + ((1 - params.beta_2) * g * g));
        weights[i] -= shares[i] * rate * m / (std::sqrt(v) + params.eps);
      }
      break;
  }
}

/// The cumulative L1 penalty of Tsuruoka, Tsujii and Ananiadou (2009). Each weight shrinks by its
/// outstanding penalty, clipped at 0, so gradient noise does not keep it away from 0.
void apply_l1(GradientDescentState& state, Categories categories, double penalty) {
  state.l1_due += penalty;
  const auto shrink = [&](double& weight, double& applied) {
    const double before = weight;
    if (before > 0) weight = std::max(0.0, before - (state.l1_due + applied));
    if (before < 0) weight = std::min(0.0, before + (state.l1_due - applied));
    applied += weight - before;
  };
  for (std::size_t i = 0; i < state.l1_applied.size(); ++i) {
    shrink(state.weights[i], state.l1_applied[i]);
  }
  for (const Category& category : categories)
    shrink(category.own->weight, category.own->l1_applied);
}

/// A step of SGD multiplies the row's error by as little as 1 - gain. Past a gain of 2 the error
/// grows, and a run of such rows diverges, so the step is cut to a gain of 1.
LearningRates limited(LearningRates rates, std::span<const double> x, const double* shares,
                      std::size_t categories, double curvature, double l2) {
  auto length = static_cast<double>(categories);
  for (std::size_t i = 0; i < x.size(); ++i) length += shares[i] * x[i] * x[i];
  const double gain =
      (curvature * ((rates.weights * length) + rates.intercept)) + (rates.weights * l2);
  return gain > 2 ? LearningRates{rates.weights / gain, rates.intercept / gain} : rates;
}

bool is_finite(const GradientDescentState& state) {
  return std::isfinite(state.intercept) && std::isfinite(state.l1_due) &&
         all_finite(state.weights) && all_finite(state.l1_applied);
}

}  // namespace

Declaration<GradientDescentParams> declare_gradient_descent(std::string name, std::string help) {
  return Declaration<GradientDescentParams>(std::move(name), std::move(help))
      .choice("optimizer", &GradientDescentParams::optimizer, {"sgd", "adagrad", "adam"},
              "How a gradient becomes a step. The intercept always takes a plain one.")
      .param("lr", &GradientDescentParams::lr, above(0),
             "The weights' learning rate. Without it the model chooses its own, and a feature that "
             "is 1 in a share q of the rows and otherwise 0 learns at 4 q (1 - q) of that rate.")
      .evolves()
      .param("intercept_lr", &GradientDescentParams::intercept_lr, at_least(0).below(1),
             "The intercept's learning rate: 0.01 unless the model chooses the rates. 0 fits no "
             "intercept.")
      .param("l1", &GradientDescentParams::l1, at_least(0),
             "A lasso penalty on the weights, at each row.")
      .param("l2", &GradientDescentParams::l2, at_least(0),
             "A ridge penalty on the weights, at each row.")
      .evolves()
      .param("standardize", &GradientDescentParams::standardize,
             "Whether to scale each feature by its running mean and standard deviation.")
      .param(
          "limit_step", &GradientDescentParams::limit_step,
          "Whether to shorten a step of sgd that could leave its row's error larger than it was, "
          "so that no rate or scale makes it diverge. A model that overflows starts afresh.")
      .param("clip_gradient", &GradientDescentParams::clip_gradient, above(0),
             "The most that the loss's slope counts for, against wild targets.")
      .evolves()
      .param("beta_1", &GradientDescentParams::beta_1, at_least(0).below(1),
             "What adam keeps of its average gradient at each row.")
      .param("beta_2", &GradientDescentParams::beta_2, at_least(0).below(1),
             "What adam keeps of its average squared gradient at each row.")
      .param("eps", &GradientDescentParams::eps, above(0),
             "What keeps adagrad and adam from dividing by 0.")
      .evolves()
      .param("categorical", &GradientDescentParams::categorical,
             "Columns of texts or codes. Each value is hashed to a weight of its own. A missing "
             "value adds nothing.")
      .param("buckets", &GradientDescentParams::buckets, at_least(1).at_most(1e9),
             "The most weights that categories are hashed to: 4,194,304 unless given. Only those "
             "in use take room.")
      .param("label_by", &GradientDescentParams::label_by,
             "A column of ids, for labels that come later. A row with no target is predicted and "
             "kept. A later row with its id and a target trains the model on the kept features, "
             "and outputs the prediction that was made then.")
      .param("wait", &GradientDescentParams::wait,
             "With label_by, the duration for which a row is kept. A later label is only counted.")
      .duration()
      .evolves()
      .param("max_rows", &GradientDescentParams::max_rows, kWindowRows,
             "The most rows of one key that may wait for labels: 100,000,000 unless given.")
      .evolves(Evolves::Limit);
}

template <class Op>
GradientDescent<Op>::GradientDescent(GradientDescentParams params)
    : BuiltIn<Op, GradientDescentParams>(with_defaults(std::move(params))) {
  const GradientDescentParams& given = this->params();
  if (given.categorical.empty() && given.buckets) this->refuse("buckets needs categorical");
  if (given.label_by.empty() && (!given.wait.empty() || given.max_rows)) {
    this->refuse("wait and max_rows need label_by, the column that matches a label to its row");
  }
  if (!given.label_by.empty() && !given.wait.is_duration()) {
    this->refuse("label_by needs wait, a duration such as 7d");
  }
  for (const std::string& column : given.categorical) {
    if (column.empty()) this->refuse("categorical: a column has no name");
    if (std::ranges::count(given.categorical, column) > 1) {
      this->refuse("categorical: " + quote(column) + " is there twice");
    }
  }
}

template <class Op>
Arity GradientDescent<Op>::arity() const {
  const std::size_t named = named_columns(this->params());
  return {named + (this->params().categorical.empty() ? 1 : 0), named + kMostFeatures};
}

template <class Op>
std::optional<AnyOperator> GradientDescent<Op>::erased() const {
  if (named_columns(this->params()) == 0) return std::nullopt;
  return extended_descent(static_cast<const Op&>(*this));
}

template <class Op>
double GradientDescent<Op>::take_numbers(GradientDescentState& state, Numbers features,
                                         double target) const {
  if (named_columns(this->params()) > 0) {
    this->refuse("categorical and label_by name columns, so run the model in a pipeline");
  }
  return predict_and_learn(state, features, target, {});
}

template <class Op>
double GradientDescent<Op>::predict_and_learn(GradientDescentState& state, Numbers features,
                                              double target, Categories categories) const {
  const GradientDescentParams& params = this->params();
  const std::size_t size = features.size();
  expect_features<Op>(size, state.weights.size());
  if (!std::ranges::all_of(features, is_usable)) return kMissing;
  if (state.weights.size() < size) {
    if (is_missing(target)) return 0;
    state = blank(params, size);
  }

  std::array<double, kMostFeatures> scaled;
  const auto inputs = [&]() -> std::span<const double> {
    if (!params.standardize) return features;
    for (std::size_t i = 0; i < size; ++i) scaled[i] = state.scales.standardize(i, features[i]);
    return {scaled.data(), size};
  };
  double predicted = linear_part(state, inputs(), categories);
  if (is_missing(predicted)) predicted = kMissing;
  if (is_missing(target)) return predicted;

  // Updating the scales first bounds the row's standardised features by sqrt(count).
  for (std::size_t i = 0; params.standardize && i < size; ++i) state.scales.learn(i, features[i]);
  learn(state, inputs(), target, categories);
  if (!is_finite(state)) state = blank(params, size);
  return predicted;
}

template <class Op>
void GradientDescent<Op>::learn(GradientDescentState& state, std::span<const double> x,
                                double target, Categories categories) const {
  const GradientDescentParams& params = this->params();
  const std::size_t size = x.size();
  const auto slope_at = [&](double linear) {
    const double slope = Op::slope(linear, target);
    const auto& clip = params.clip_gradient;
    return clip ? std::clamp(slope, -*clip, *clip) : slope;
  };
  const double slope = slope_at(linear_part(state, x, categories));
  const bool are_random = !categories.empty() && categories.front().prior != nullptr;
  const Categories descending = are_random ? Categories{} : categories;

  const auto rows = static_cast<double>(++state.count);
  std::array<double, kMostFeatures> shares;
  double effective_features = 0;
  for (std::size_t i = 0; i < size; ++i) {
    shares[i] = params.standardize && !params.lr ? step_share(state.scales, i) : 1;
    effective_features += shares[i];
  }
  const auto features = static_cast<double>(size + params.categorical.size());
  LearningRates rates = params.lr ? LearningRates{*params.lr, 0.01}
                                  : Op::default_rates({params.optimizer, rows, features,
                                                       std::max(1.0, effective_features)});
  rates.intercept = params.intercept_lr.value_or(rates.intercept);
  if (params.optimizer == Optimizer::Sgd && params.limit_step) {
    rates = limited(rates, x, shares.data(), descending.size(), Op::kCurvature, params.l2);
  }

  state.intercept -= rates.intercept * slope;
  descend(params, {state.weights, state.momentum, state.squares, state.count}, x, shares.data(),
          slope, rates.weights);
  for (const Category& category : descending) {
    CategoryWeight* const it = category.own;
    const double one = 1;
    descend(params, {{&it->weight, 1}, {&it->momentum, 1}, {&it->squares, 1}, state.count},
            {&one, 1}, &one, slope, rates.weights);
  }
  if (are_random) {
    // The categories fit what the step above has left, so that none takes the targets' level.
    const double linear = linear_part(state, x, categories);
    learn_random_effects(categories, slope_at(linear) / Op::kLossScale, Op::curvature(linear));
  }
  apply_l1(state, descending, params.l1 * rates.weights);
}

template <class Op>
std::vector<double> GradientDescent<Op>::coefficients(const GradientDescentState& state) const {
  if (state.weights.empty()) return {};
  std::vector<double> found{state.intercept};
  found.insert(found.end(), state.weights.begin(), state.weights.end());
  const Scales& scales = state.scales;
  for (std::size_t i = 0; i < scales.var.size(); ++i) {
    found[i + 1] = scales.var[i] > 0 ? state.weights[i] / std::sqrt(scales.var[i]) : 0;
    found[0] -= found[i + 1] * scales.mean[i];
  }
  return found;
}

template <class Op>
Value GradientDescent<Op>::derived(const GradientDescentState& state) const {
  return Value::object({{"coefficients", list_of(coefficients(state))}});
}

template <class Op>
void GradientDescent<Op>::check(const GradientDescentState& state) const {
  require(state.weights.size() <= kMostFeatures, "there may be at most 4096 weights");
  const GradientDescentState shape = blank(this->params(), state.weights.size());
  state.scales.check(shape.scales.count.size());
  require(state.momentum.size() == shape.momentum.size() &&
              state.squares.size() == shape.squares.size() &&
              state.l1_applied.size() == shape.l1_applied.size(),
          "momentum, squares and l1_applied must be as long as weights if in use, or else empty");
  require(is_count(state.count), "count must be from 0 to 2^62");
  require(state.l1_due >= 0, "l1_due must not be negative");
  require(is_finite(state) && all_finite(state.momentum), "no number may be missing");
  require(std::ranges::all_of(state.squares, [](double x) { return x >= 0; }),
          "squares must not be negative");
}

template class GradientDescent<LinearRegression>;
template class GradientDescent<LogisticRegression>;

}  // namespace stillwell::detail
