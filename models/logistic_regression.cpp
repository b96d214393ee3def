#include "stillwell/models/logistic_regression.hpp"

namespace stillwell {

const Declaration<LogisticRegression::Params>& LogisticRegression::declaration() {
  static const auto declared =
      detail::declare_gradient_descent("logistic_regression",
                                       "Tells two classes apart, by gradient descent.")
          .output("prediction",
                  "The probability that the target is true, before learning from the row.")
          .output("label", "Whether that probability is above 0.5.")
          .details(
              "The target is true or false, or 1 or 0: any number above 0.5 counts as true. Given "
              "lr, it is River's LogisticRegression, behind a StandardScaler if standardize is "
              "true; they part only where limit_step acts. Without lr, at row n of p features, "
              "the rate of sgd is 1 / sqrt(n p), down to min(0.01, 0.1 / p); that of adam is "
              "min(0.01, 0.5 / p); that of adagrad 0.5 / sqrt(p); and the intercept's is 30 / n, "
              "kept from 0.01 to 1. The state's derived value "
              "coefficients gives the log odds in the data's own units, with the intercept first. "
              "Features, missing values and the state's size are as in linear_regression.")
          .example({}, 3)
          .example({{"optimizer", "adam"}, {"l1", 0.01}, {"l2", 0.01}}, 2)
          .example({{"lr", 0.1}, {"standardize", false}}, 2);
  return declared;
}

LogisticRegression::Output LogisticRegression::update(State& state, const Observation& row) const {
  return output_of(take_numbers(state, row.features, row.target), row.target);
}

LogisticRegression::Output LogisticRegression::output_of(double log_odds, double /*target*/) {
  if (is_missing(log_odds)) return {};
  const double probability = sigmoid(log_odds);
  return {probability, probability > 0.5};
}

}  // namespace stillwell
