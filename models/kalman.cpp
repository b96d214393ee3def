#include "stillwell/models/kalman.hpp"

#include <utility>

#include "fitting.hpp"
#include "kalman_model.hpp"

namespace stillwell {
namespace {

/// The default P0, as a multiple of the largest variance in Q and R. x0 then affects an estimate by
/// less than its last digit. A larger value would magnify rounding in unobserved states.
constexpr double kKalmanPriorScale = 1e17;

Value rows(std::initializer_list<std::initializer_list<double>> numbers) {
  return detail::to_value(Array{numbers});
}

}  // namespace

const Declaration<Kalman::Params>& Kalman::declaration() {
  static const auto declared =
      Declaration<Params>("kalman", "The linear Kalman filter.")
          .param("F", &Params::F, "The step from one row's state to the next.")
          .param("H", &Params::H, "What each sensor reads of the state. A list is one sensor.")
          .param("Q", &Params::Q, "The covariance of a step's noise.")
          .evolves()
          .param("R", &Params::R, "The covariance of the sensors' noise.")
          .evolves()
          .param("x0", &Params::x0, "The state before the first step.")
          .evolves()
          .param("P0", &Params::P0,
                 "Its covariance. Unless given, 1e17 times the largest variance in Q and R.")
          .evolves()
          .param("B", &Params::B, "What each control input adds to a step.")
          .param("gate", &Params::gate, above(0),
                 "A row whose nis is above this is an outlier: the filter steps, but ignores it.")
          .evolves()
          .param("max_gated", &Params::max_gated, at_least(1),
                 "After so many outliers in a row the change is real, and the gate stays open "
                 "until a row passes it. Without P0, it also starts open.")
          .evolves()
          .param("lag", &Params::lag, detail::kLagRange,
                 "How many later rows x and var also learn from. Results wait for them.")
          .output("x", "The estimate of each state.")
          .output("var", "Its variance.")
          .output("innovation", "Each reading less its prediction.")
          .output("nis", "The normalised innovation squared: chi-squared if the model is right.")
          .output("loglik",
                  "The log-likelihood of the row's readings. Without P0, those that fix the first "
                  "state add 0.")
          .details(
              "The inputs are one column for each row of H, then one for each column of B. Where "
              "an output has several numbers, they are x0, x1 and so on. A number in place of a "
              "matrix is that multiple of the identity, and a list is a diagonal, so numbers alone "
              "give a local level. If R alone is a list or a matrix, that level has several "
              "sensors. Each row predicts and then updates, as in FilterPy, from the sensors that "
              "are present. A row with no reading is still a step, and outputs the prediction; "
              "without P0 there is none until the first reading. A missing control input counts "
              "as 0. The covariance is kept in square-root form, as U D U', so it stays positive "
              "semi-definite and a huge P0 costs no digits; the state shows it as P. A row whose "
              "nis overflows is an outlier even with no gate, and a filter whose estimate "
              "overflows starts afresh. With lag, x and var are those of the Rauch-Tung-Striebel "
              "smoother on the rows up to lag rows later, at a cost per row in proportion to lag; "
              "the other outputs stay the filter's. A flush answers the rows that wait, and later "
              "rows go on from the same filter. A forecast gives x and var, and the readings z "
              "with their variances z_var, for control inputs of 0. Up to 64 states and 64 "
              "sensors. State: 4 n (n + 3) + 10 bytes for n states, and with m sensors 8 (n (2 n + "
              "3) + m + 4) for each row of lag.")
          .fit(detail::fit_kalman)
          .example({{"Q", 0.01}, {"R", 1}})
          .example({{"F", rows({{1, 0, 1, 0}, {0, 1, 0, 1}, {0, 0, 1, 0}, {0, 0, 0, 1}})},
                    {"H", rows({{1, 0, 0, 0}, {0, 1, 0, 0}})},
                    {"Q", 0.01},
                    {"P0", 100}},
                   2)
          .example({{"F", Value::list({0.9, 0.8, 0.7, 0.6, 0.5})},
                    {"H", rows({{1, 1, 0, 0, 1}, {0, 1, 1, 1, 0}})},
                    {"R", rows({{1, 0.5}, {0.5, 2}})},
                    {"B", Value::list({1, 0, 0, 0, 1})},
                    {"gate", 9}},
                   3)
          .example(
              {{"F", rows({{1, 1}, {0, 1}})}, {"H", Value::list({1, 0})}, {"Q", 0.01}, {"lag", 5}});
  return declared;
}

Kalman::Kalman(Params params)
    : OperatorBase(std::move(params)),
      model_(std::make_shared<detail::KalmanModel>(declaration().info(), this->params(),
                                                   kKalmanPriorScale)) {}

Kalman::Output Kalman::update(State& state, Numbers inputs, Time /*time*/, double* note) const {
  return accepts(state, inputs) ? model_->update(state, model_->step(), inputs.data(), note)
                                : missing();
}

std::vector<Kalman::Forecast> Kalman::forecast(const State& state, Extent horizon) const {
  return model_->forecast(state, model_->step(), static_cast<std::size_t>(horizon.rows()));
}

Kalman::Output Kalman::smooth(const State& state, std::span<const double> notes) const {
  return model_->smooth(state, notes);
}

Kalman::State Kalman::initial() const { return model_->initial(); }
Kalman::Output Kalman::missing() const { return model_->missing(); }
Arity Kalman::arity() const { return model_->arity(); }
Value Kalman::derived(const State& state) const { return model_->derived(state); }
void Kalman::check(const State& state) const { model_->check(state); }
bool Kalman::accepts(const State& state, Numbers inputs) const {
  return model_->accepts(state, inputs);
}
std::size_t Kalman::note_size() const { return model_->note_size(); }

}  // namespace stillwell
