#include "stillwell/models/metrics.hpp"

#include <limits>

#include "features.hpp"

namespace stillwell {

const Declaration<Metrics::Params>& Metrics::declaration() {
  static const auto declared =
      Declaration<Params>("metrics", "How good a model's predictions have been so far.")
          .choice("task", &Params::task, {"regression", "classification"},
                  "Which metrics to give. The others are missing.")
          .param("forgetting", &Params::forgetting, above(0).at_most(1),
                 "What the weight of all earlier rows is multiplied by at each row.")
          .evolves()
          .output("mae", "Regression: the mean absolute error.")
          .output("rmse", "Regression: the root of the mean squared error.")
          .output("r2", "Regression: 1 less the squared error over the targets' variance.")
          .output("accuracy", "Classification: the share of rows on the right side of 0.5.")
          .output("log_loss", "Classification: the mean of -ln(the true class's probability).")
          .details(
              "The input is a prediction and the target is what happened, so after a stage named "
              "model it takes input = \"model_prediction\". Each row's metrics include that row. "
              "For classification the prediction is the probability of true, or a flag, and a "
              "target above 0.5 is true. As in scikit-learn, a probability counts as at least "
              "2.2e-16, and r2 is missing on the first row and, while the targets are all equal, 1 "
              "with no error and otherwise 0. A row is missing if it lacks either number, or has "
              "one past 1e145 or a probability outside [0, 1]. The state's derived values are the "
              "task's metrics. State: 56 bytes.")
          .example({})
          .example({{"task", "classification"}, {"forgetting", 0.99}});
  return declared;
}

Metrics::Output Metrics::update(State& state, const Observation& row) const {
  const double prediction = row.features[0];
  const bool classifies = params().task == MetricsTask::Classification;
  if (!detail::is_usable(prediction) || !detail::is_usable(row.target)) return {};
  if (classifies && (prediction < 0 || prediction > 1)) return {};

  const auto add = [&](double& sum, double term) { sum = (sum * params().forgetting) + term; };
  add(state.count, 1);
  if (classifies) {
    constexpr double kLeast = std::numeric_limits<double>::epsilon();
    const bool truth = row.target > 0.5;
    add(state.correct, (prediction > 0.5) == truth ? 1 : 0);
    add(state.log_losses,
        -std::log(std::clamp(truth ? prediction : 1 - prediction, kLeast, 1 - kLeast)));
  } else {
    const double error = row.target - prediction;
    const double deviation = row.target - state.target_mean;
    state.target_mean += deviation / state.count;
    add(state.target_squares, deviation * deviation * ((state.count - 1) / state.count));
    add(state.absolute_errors, std::abs(error));
    add(state.squared_errors, error * error);
  }
  return current(state);
}

Metrics::Output Metrics::current(const State& state) const {
  if (state.count == 0) return {};
  if (params().task == MetricsTask::Classification) {
    return {.accuracy = state.correct / state.count, .log_loss = state.log_losses / state.count};
  }
  double r2 = state.squared_errors == 0 ? 1 : 0;
  if (state.target_squares > 0) r2 = 1 - (state.squared_errors / state.target_squares);
  return {.mae = state.absolute_errors / state.count,
          .rmse = std::sqrt(state.squared_errors / state.count),
          .r2 = state.count > 1 ? r2 : kMissing};
}

Value Metrics::derived(const State& state) const {
  const Output now = current(state);
  if (params().task == MetricsTask::Classification) {
    return Value::object({{"accuracy", now.accuracy}, {"log_loss", now.log_loss}});
  }
  return Value::object({{"mae", now.mae}, {"rmse", now.rmse}, {"r2", now.r2}});
}

void Metrics::check(const State& state) const {
  require(!is_missing(state.target_mean), "target_mean must not be missing");
  for (const double sum : {state.count, state.absolute_errors, state.squared_errors,
                           state.target_squares, state.correct, state.log_losses}) {
    require(sum >= 0, "no sum may be missing or negative");
  }
}

}  // namespace stillwell
