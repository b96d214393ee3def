#include "stillwell/models/rls.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include <fmt/format.h>

namespace stillwell {
namespace {

/// A number this much smaller than the terms it was made from is their rounding error. Taking it
/// as zero keeps collinear features from being fitted to noise, whatever their units.
constexpr double kNoise = 1e-13;

/// Squares of larger numbers would overflow as they add up.
constexpr double kLargest = 1e145;

/// Weights are dropped before they turn subnormal, which is slow.
constexpr double kSmallestWeight = 1e-290;

bool is_usable(double x) { return std::abs(x) <= kLargest; }

std::size_t factor_size(std::size_t terms) { return terms * (terms + 1) / 2; }

/// A row on its way through the triangle: its terms, then its target.
struct Row {
  std::array<double, Rls::kMostFeatures + 2> x;
  std::array<double, Rls::kMostFeatures + 2> magnitude;
};

/// Eliminates the row's terms one by one, and returns what the factor predicted for it. With a
/// `weight` of 1 the factor learns from the row on the way, and with 0 it does not change.
double rotate(Rls::State& state, Row& row, double weight) {
  const std::size_t terms = state.weights.size();
  double prediction = 0;
  double* u = state.factor.data();
  for (std::size_t i = 0; i < terms; u += terms - i, ++i) {
    const double pivot = row.x[i];
    if (std::abs(pivot) <= kNoise * row.magnitude[i]) continue;
    const std::size_t width = terms - i;
    prediction += pivot * u[width - 1];

    double keep = 1;
    double gain = 0;
    if (const double added = weight * pivot * pivot; added > 0) {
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
  return prediction;
}

}  // namespace

const Declaration<Rls::Params>& Rls::declaration() {
  static const auto declared =
      Declaration<Params>("rls", "Linear regression by recursive least squares.")
          .param("forgetting", &Params::forgetting, above(0).at_most(1),
                 "What the weight of all earlier rows is multiplied by at each row.")
          .param("l2", &Params::l2, at_least(0),
                 "A ridge penalty on all but the intercept. It is forgotten as a row would be.")
          .param("intercept", &Params::intercept, "Whether to fit a constant term.")
          .output("prediction", "The prediction made before learning from the row.")
          .output("residual", "The target less the prediction.")
          .details(
              "The inputs are up to 512 features, known by their order, and a target. The fit is "
              "that of weighted "
              "least squares on all rows so far. The state's derived value coefficients has the "
              "intercept first. A feature that the data cannot yet tell from earlier ones has the "
              "coefficient 0, so the first prediction is 0. A row without a target is only "
              "predicted. A row that lacks a feature is missing, and so is a number past 1e145. "
              "State: 4 p (p + 3) bytes for p coefficients.")
          .example({}, 3)
          .example({{"forgetting", 0.98}, {"l2", 0.5}, {"intercept", false}}, 2);
  return declared;
}

Rls::Output Rls::update(State& state, const Observation& row) const {
  const std::size_t first = params().intercept ? 1 : 0;
  const std::size_t terms = first + row.features.size();
  if (state.weights.empty() && (row.features.empty() || row.features.size() > kMostFeatures)) {
    refuse(fmt::format("expected 1 to {} features, found {}", kMostFeatures, row.features.size()));
  }
  if (!state.weights.empty() && state.weights.size() != terms) {
    refuse(fmt::format("expected {} features, as in earlier rows, but found {}",
                       state.weights.size() - first, row.features.size()));
  }
  if (!std::ranges::all_of(row.features, is_usable)) return {};

  const bool learns = is_usable(row.target);
  if (learns) {
    if (state.weights.empty()) {
      state.weights.assign(terms, params().l2);
      if (params().intercept) state.weights[0] = 0;
      state.factor.assign(factor_size(terms), 0);
    }
    for (double& weight : state.weights) {
      weight = weight < kSmallestWeight ? 0 : weight * params().forgetting;
    }
  }

  Row work;
  work.x[0] = 1;
  std::ranges::copy(row.features, work.x.begin() + first);
  work.x[terms] = learns ? row.target : 0;
  for (std::size_t i = 0; i <= terms; ++i) work.magnitude[i] = std::abs(work.x[i]);
  const double prediction = rotate(state, work, learns ? 1 : 0);
  return {prediction, learns ? row.target - prediction : kMissing};
}

std::vector<double> Rls::coefficients(const State& state) const {
  const std::size_t terms = state.weights.size();
  std::vector<double> solved(terms);
  for (std::size_t i = terms; i-- > 0;) {
    const std::size_t width = terms - i;
    const auto u = std::span{state.factor}.last(factor_size(width)).first(width);
    solved[i] = u.back();
    for (std::size_t k = 0; k + 1 < width; ++k) solved[i] -= u[k] * solved[i + 1 + k];
  }
  return solved;
}

Value Rls::derived(const State& state) const {
  const std::vector<double> solved = coefficients(state);
  return Value::object({{"coefficients", Value::List(solved.begin(), solved.end())}});
}

void Rls::check(const State& state) const {
  require(state.weights.size() <= kMostFeatures + (params().intercept ? 1 : 0) &&
              state.factor.size() == factor_size(state.weights.size()),
          "factor must have p (p + 1) / 2 numbers for p weights");
  require(std::ranges::none_of(state.weights, [](double weight) { return weight < 0; }),
          "no weight may be negative");
}

}  // namespace stillwell
