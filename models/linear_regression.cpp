#include "stillwell/models/linear_regression.hpp"

#include "features.hpp"

namespace stillwell {

const Declaration<LinearRegression::Params>& LinearRegression::declaration() {
  static const auto declared =
      detail::declare_gradient_descent("linear_regression",
                                       "Linear regression by gradient descent.")
          .output("prediction", "The prediction made before learning from the row.")
          .output("residual", "The target less the prediction.")
          .details(
              "The inputs are up to 4,096 features, known by their order, and a target. A row "
              "costs O(p) for p features, where rls costs O(p^2) and is exact. Given lr, it is "
              "River's LinearRegression, behind a StandardScaler if standardize is true; they part "
              "only where limit_step acts. With sgd and no lr, the rate is min(0.01, 0.2 / p), and "
              "intercept_lr is max(0.01, 0.5 / n) at row n, so that the targets' level is learnt "
              "at once. That fit does not depend on the data's units; the steps of adagrad and "
              "adam are in the target's. The state's derived value coefficients is in the data's "
              "own units, with the intercept first. A row without a target is only predicted. A "
              "row that lacks a feature is missing, and so is a number past 1e145. The scales "
              "never forget, so a wild feature below that mutes its later values: filter such data "
              "first. State: 31 bytes, and for each feature 8, plus 24 to standardize, 8 for l1, "
              "and 8 for adagrad or 16 for adam; 36 for each category; and for each row that "
              "waits for a label, its id and features.")
          .example({}, 3)
          .example({{"optimizer", "adam"}, {"l2", 0.01}}, 2)
          .example({{"optimizer", "adagrad"}, {"l1", 0.01}, {"clip_gradient", 10}}, 2)
          .example({{"lr", 0.05}, {"standardize", false}, {"limit_step", false}}, 2);
  return declared;
}

LinearRegression::Output LinearRegression::update(State& state, const Observation& row) const {
  const double target = target_of(row.target);
  return output_of(take_numbers(state, row.features, target), target);
}

double LinearRegression::target_of(double given) {
  return detail::is_usable(given) ? given : kMissing;
}

}  // namespace stillwell
