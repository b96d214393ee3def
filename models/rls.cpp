#include "stillwell/models/rls.hpp"

#include "least_squares.hpp"

namespace stillwell {

namespace least_squares = detail::least_squares;

const Declaration<Rls::Params>& Rls::declaration() {
  static const auto declared =
      Declaration<Params>("rls", "Linear regression by recursive least squares.")
          .param("forgetting", &Params::forgetting, above(0).at_most(1),
                 "What the weight of all earlier rows is multiplied by at each row.")
          .evolves()
          .param("l2", &Params::l2, at_least(0),
                 "A ridge penalty on all but the intercept. It is forgotten as a row would be.")
          .param("intercept", &Params::intercept, "Whether to fit a constant term.")
          .output("prediction", "The prediction made before learning from the row.")
          .output("residual", "The target less the prediction.")
          .details(
              "The inputs are up to 512 features, known by their order, and a target. The fit is "
              "that of weighted least squares on all rows so far. The state's derived value "
              "coefficients has the intercept first. A feature that the data cannot yet tell from "
              "earlier ones has the coefficient 0, so the first prediction is 0. A row without a "
              "target is only predicted. A row that lacks a feature is missing, and so is a number "
              "past 1e145. Without forgetting, states merge into the fit of all their rows, in "
              "which l2 counts once. State: 4 p (p + 3) bytes for p coefficients.")
          .example({}, 3)
          .example({{"forgetting", 0.98}, {"l2", 0.5}, {"intercept", false}}, 2);
  return declared;
}

Rls::Output Rls::update(State& state, const Observation& row) const {
  detail::expect_features<Rls>(row.features.size(), least_squares::features(state, params()));
  if (!std::ranges::all_of(row.features, detail::is_usable)) return {};
  const double prediction = least_squares::update(state, params(), row).prediction;
  return {prediction, detail::is_usable(row.target) ? row.target - prediction : kMissing};
}

void Rls::merge(State& into, const State& other) const {
  if (const std::size_t features = least_squares::features(other, params()); features > 0) {
    detail::expect_features<Rls>(features, least_squares::features(into, params()));
    least_squares::merge(into, other, params());
  }
}

std::vector<double> Rls::coefficients(const State& state) const {
  return least_squares::coefficients(state);
}

Value Rls::derived(const State& state) const {
  return Value::object({{"coefficients", detail::list_of(coefficients(state))}});
}

void Rls::check(const State& state) const { least_squares::check(state, params()); }

}  // namespace stillwell
