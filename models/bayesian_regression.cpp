#include "stillwell/models/bayesian_regression.hpp"

#include "least_squares.hpp"

namespace stillwell {

namespace least_squares = detail::least_squares;

const Declaration<BayesianRegression::Params>& BayesianRegression::declaration() {
  static const auto declared =
      Declaration<Params>("bayesian_regression",
                          "Linear regression that says how sure each prediction is.")
          .param("alpha", &Params::alpha, above(0),
                 "The precision (1 / variance) of each coefficient's prior, whose mean is 0. "
                 "Without beta, it is in units of the noise's precision.")
          .param("beta", &Params::beta, above(0),
                 "The precision of the noise, if it is known. Otherwise it is learnt.")
          .param(
              "forgetting", &Params::forgetting, above(0).at_most(1),
              "What the weight of the prior and of all earlier rows is multiplied by at each row.")
          .param("intercept", &Params::intercept,
                 "Whether to fit a constant term. Its prior is flat.")
          .output("prediction", "The mean of the target, before learning from the row.")
          .output("std", "The standard deviation of the target about it, noise included.")
          .details(
              "The posterior is exact. The predictions are those of rls with l2 = alpha / beta, or "
              "alpha if there is no beta, and inputs and missing values are as in rls. With beta "
              "and no intercept it is River's BayesianLinearRegression. Without beta, the noise's "
              "variance has the prior 1 / variance, so std is that of a Student's t and follows "
              "the target's unit; lower alpha if coefficients are many times the noise. std is "
              "missing while it is infinite: with an intercept on the first row, and without beta "
              "on three more. The state's derived values are coefficients, with the intercept "
              "first, and noise_std. Without forgetting, states merge. State: 4 p (p + 3) + 16 "
              "bytes for p coefficients.")
          .example({}, 3)
          .example({{"alpha", 2}, {"beta", 0.5}, {"forgetting", 0.98}, {"intercept", false}}, 2);
  return declared;
}

BayesianRegression::BayesianRegression(Params params)
    : OperatorBase(params),
      ridge_{params.forgetting, params.alpha / params.beta.value_or(1), params.intercept} {
  if (!std::isnormal(ridge_.l2)) refuse("alpha / beta must be between 1e-307 and 1e308");
}

BayesianRegression::Output BayesianRegression::update(State& state, const Observation& row) const {
  detail::expect_features<BayesianRegression>(row.features.size(),
                                              least_squares::features(state.fit, ridge_));
  if (!std::ranges::all_of(row.features, detail::is_usable)) return {};

  const bool learns = detail::is_usable(row.target);
  if (!learns && state.fit.weights.empty()) {
    // Predict from a temporary prior. Storing it would fix the key's number of features.
    State blank{least_squares::prior(ridge_, row.features.size())};
    return update(blank, row);
  }
  const least_squares::Outcome outcome = least_squares::update(state.fit, ridge_, row);
  const double std = std::sqrt(noise_variance(state)) * std::sqrt(1 + outcome.leverage);
  if (learns) {
    state.count = (state.count * ridge_.forgetting) + 1;
    state.squares *= ridge_.forgetting;
    if (!is_missing(state.squares + outcome.squares)) state.squares += outcome.squares;
  }
  return {outcome.prediction, is_missing(std) ? kMissing : std};
}

void BayesianRegression::merge(State& into, const State& other) const {
  if (const std::size_t features = least_squares::features(other.fit, ridge_); features > 0) {
    detail::expect_features<BayesianRegression>(features,
                                                least_squares::features(into.fit, ridge_));
    const double added = least_squares::merge(into.fit, other.fit, ridge_);
    into.count += other.count;
    into.squares = std::max(0.0, into.squares + other.squares + added);
  }
}

// The mean of an inverse gamma posterior. The intercept's flat prior costs a degree of freedom.
double BayesianRegression::noise_variance(const State& state) const {
  if (const std::optional<double>& beta = params().beta) return 1 / *beta;
  const double freedom = state.count - (params().intercept ? 1 : 0);
  return freedom > 2 ? state.squares / (freedom - 2) : kMissing;
}

std::vector<double> BayesianRegression::coefficients(const State& state) const {
  return least_squares::coefficients(state.fit);
}

Value BayesianRegression::derived(const State& state) const {
  return Value::object({{"coefficients", detail::list_of(coefficients(state))},
                        {"noise_std", std::sqrt(noise_variance(state))}});
}

void BayesianRegression::check(const State& state) const {
  least_squares::check(state.fit, ridge_);
  require(state.count >= 0 && state.squares >= 0, "count and squares must not be negative");
}

}  // namespace stillwell
