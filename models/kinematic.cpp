#include "stillwell/models/kinematic.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <utility>

#include "fitting.hpp"
#include "kalman_model.hpp"

namespace stillwell {
namespace {

/// The default P0, as a multiple of the largest of Q and R. It must leave the velocity uninformed
/// even when rows are microseconds apart.
constexpr double kKinematicPriorScale = 1e24;

/// The motion over dt seconds. The noise is the integral of white noise, factored in closed form,
/// so two steps add up to one of their total length.
struct Motion {
  Motion(const KinematicParams& params, double dt) {
    const double q1 = params.Q * dt;
    const double q3 = q1 * dt * dt / 12;
    if (params.order == 1) {
      F = {1, dt, 0, 1};
      noise = {q3, dt / 2, q1};
    } else {
      F = {1, dt, dt * dt / 2, 0, 1, dt, 0, 0, 1};
      noise = {q3 * dt * dt / 60, dt / 2, q3, dt * dt / 6, dt / 2, q1};
    }
  }

  [[nodiscard]] detail::Step step() const { return {F.data(), noise.data()}; }

  std::array<double, 9> F;
  std::array<double, 6> noise;
};

/// The equivalent `kalman` parameters. `Motion` supplies the transition in place of F and Q.
KalmanParams as_kalman(const KinematicParams& params) {
  const detail::OperatorInfo& info = Kinematic::declaration().info();
  const auto states = static_cast<std::size_t>(params.order) + 1;
  std::vector<double> measures = params.measures.numbers();
  if (measures.empty() || params.measures.rank() == 2) {
    info.refuse("measures must be a number, or a list with one for each sensor");
  }
  if (params.measures.rank() == 0 && !params.R.empty()) {
    measures = std::vector(params.R.columns(), measures[0]);
  }
  std::vector<std::vector<double>> H;
  for (const double derivative : measures) {
    if (derivative > static_cast<double>(params.order)) {
      info.refuse("a sensor that measures acceleration needs order=2");
    }
    H.emplace_back(states)[static_cast<std::size_t>(derivative)] = 1;
  }
  return {.H = Array{H},
          .Q = params.Q,
          .R = params.R,
          .x0 = params.x0,
          .P0 = params.P0,
          .gate = params.gate,
          .max_gated = params.max_gated};
}

Kinematic::Forecast named(const Components& x, const Components& var) {
  const auto third = [](const Components& all) {
    if (all.size() == 3) return all[2];
    return is_missing(all[0]) ? kMissing : 0;
  };
  return {x[0], x[1], third(x), var[0], var[1], third(var)};
}

Kinematic::Output named(const Kalman::Output& out) {
  return {named(out.x, out.var), out.innovation, out.nis, out.loglik};
}

}  // namespace

const Declaration<Kinematic::Params>& Kinematic::declaration() {
  static const auto declared =
      Declaration<Params>("kinematic", "Position, velocity and acceleration, over irregular time.")
          .param("order", &Params::order, at_least(1).at_most(2),
                 "1 for a nearly constant velocity, 2 for a nearly constant acceleration.")
          .param("Q", &Params::Q, at_least(0),
                 "The variance that this velocity or acceleration gains in a second.")
          .evolves()
          .param("R", &Params::R, "The variance of each sensor's noise, or their covariance.")
          .evolves()
          .param("measures", &Params::measures, at_least(0).at_most(2).whole(),
                 "What each sensor reads: 0 for position, 1 for velocity, 2 for acceleration.")
          .param("x0", &Params::x0, "The position and its derivatives before the first reading.")
          .evolves()
          .param("P0", &Params::P0, "Their covariance. Unless given, the readings alone decide.")
          .evolves()
          .param("gate", &Params::gate, above(0),
                 "A row whose nis is above this is an outlier: the filter steps, but ignores it.")
          .evolves()
          .param("max_gated", &Params::max_gated, at_least(1),
                 "After so many outliers in a row the change is real, and the gate stays open "
                 "until a row passes it.")
          .evolves()
          .param("lag", &Params::lag, detail::kLagRange,
                 "How many later rows the estimates also learn from. Results wait for them.")
          .output("position", "The estimate of the position.")
          .output("velocity", "Its change per second.")
          .output("acceleration", "The velocity's change per second. With order 1, it is 0.")
          .output("position_var", "The variance of the position.")
          .output("velocity_var", "The variance of the velocity.")
          .output("acceleration_var", "The variance of the acceleration.")
          .output("innovation", "Each reading less its prediction.")
          .output("nis", "The normalised innovation squared: chi-squared if the model is right.")
          .output("loglik",
                  "The log-likelihood of the row's readings. Without P0, those that fix the first "
                  "state add 0.")
          .details(
              "A Kalman filter for one axis, with continuous white noise as in FilterPy's "
              "Q_continuous_white_noise, so how often it predicts makes no difference. There is "
              "one input for each sensor, missing in the rows where it has no reading. A list for "
              "R or for measures says how many sensors there are, and a number stands for all of "
              "them. The first row takes no step, and rows with equal times are further readings "
              "of the same moment. Without P0, it is 1e24 times the largest of Q and R. Rows with "
              "no reading, the gate, lag and overflow work as in kalman. A forecast gives the six "
              "estimates and variances for a duration after the last row. State: 58 bytes with "
              "order 1 and 90 "
              "with order 2; each row of lag adds 144 or 248, and 8 for each sensor.")
          .fit(detail::fit_kinematic)
          .example({{"Q", 0.1}, {"R", 4}})
          .example({{"order", 2},
                    {"R", Value::list({4, 1, 0.1})},
                    {"measures", Value::list({0, 1, 2})},
                    {"gate", 16}},
                   3)
          .example({{"lag", 5}});
  return declared;
}

Kinematic::Kinematic(Params params)
    : OperatorBase(std::move(params)),
      model_(std::make_shared<detail::KalmanModel>(declaration().info(), as_kalman(this->params()),
                                                   kKinematicPriorScale)) {}

Kinematic::Output Kinematic::update(State& state, Numbers inputs, Time time, double* note) const {
  if (!accepts(state, inputs)) return missing();
  const Motion motion{params(), detail::advance_clock(state.time, time)};
  return named(model_->update(state, motion.step(), inputs.data(), note));
}

std::vector<Kinematic::Forecast> Kinematic::forecast(const State& state, Extent horizon) const {
  const Motion motion{params(), std::chrono::duration<double>(horizon.duration()).count()};
  const Kalman::Forecast ahead = model_->forecast(state, motion.step(), 1).front();
  return {named(ahead.x, ahead.var)};
}

std::vector<double> Kinematic::forecast_variance(const State& state, Extent horizon) const {
  const Motion motion{params(), std::chrono::duration<double>(horizon.duration()).count()};
  const Kalman::Forecast ahead = model_->forecast(state, motion.step(), 1).front();
  const std::vector<double>& measures = params().measures.numbers();
  const auto sensor = static_cast<std::size_t>(std::ranges::find(measures, 0.0) - measures.begin());
  return {sensor < measures.size() ? ahead.z_var[sensor] : ahead.var[0]};
}

Kinematic::Output Kinematic::smooth(const State& state, std::span<const double> notes) const {
  return named(model_->smooth(state, notes));
}

Kinematic::State Kinematic::initial() const { return {model_->initial()}; }
Kinematic::Output Kinematic::missing() const { return named(model_->missing()); }
Arity Kinematic::arity() const { return model_->arity(); }
Value Kinematic::derived(const State& state) const { return model_->derived(state); }
void Kinematic::check(const State& state) const { model_->check(state); }
bool Kinematic::accepts(const State& state, Numbers inputs) const {
  return model_->accepts(state, inputs);
}
std::size_t Kinematic::note_size() const { return model_->note_size(); }

}  // namespace stillwell
