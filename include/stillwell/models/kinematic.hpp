#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "stillwell/models/kalman.hpp"

namespace stillwell {

struct KinematicParams {
  std::int64_t order = 1;
  double Q = 1;
  Array R = 1.0;
  Array measures = 0.0;
  Array x0 = 0.0;
  Array P0{};
  std::optional<double> gate{};
  std::int64_t max_gated = 10;
  std::int64_t lag = 0;
};

/// A Kalman filter for motion along one axis, over irregular time. The state is a position and its
/// first `order` derivatives per second; white noise of density Q drives the last. A row has one
/// input per sensor. The filter predicts to the row's time, then updates from the inputs present.
class Kinematic : public detail::BuiltIn<Kinematic, KinematicParams> {
 public:
  using Input = Numbers;
  using LookAhead = Smoothed<Kinematic>;
  static constexpr bool kStepsOnMissing = true;

  struct Forecast {
    double position = kMissing;
    double velocity = kMissing;
    double acceleration = kMissing;
    double position_var = kMissing;
    double velocity_var = kMissing;
    double acceleration_var = kMissing;
    STILLWELL_FIELDS(position, velocity, acceleration, position_var, velocity_var, acceleration_var)
  };

  struct Output : Forecast {
    Components innovation;
    double nis = kMissing;
    double loglik = kMissing;
    STILLWELL_FIELDS(position, velocity, acceleration, position_var, velocity_var, acceleration_var,
                     innovation, nis, loglik)
  };

  struct State : Kalman::State {
    Time time = kNoTime;
    STILLWELL_FIELDS(x, UD, gated, time)
  };

  static const Declaration<Params>& declaration();
  explicit Kinematic(Params params = {});

  Output update(State& state, Numbers inputs, Time time, double* note = nullptr) const;
  [[nodiscard]] std::vector<Forecast> forecast(const State& state, Extent horizon) const;
  /// The variance of a reading of the position, by the first sensor that measures it.
  [[nodiscard]] std::vector<double> forecast_variance(const State& state, Extent horizon) const;

  [[nodiscard]] State initial() const;
  [[nodiscard]] Output missing() const;
  [[nodiscard]] Arity arity() const;
  [[nodiscard]] bool needs_time() const { return true; }
  [[nodiscard]] bool looks_ahead() const { return params().lag > 0; }
  [[nodiscard]] Time clock(const State& state) const { return state.time; }
  /// The covariance `P`, row-major.
  [[nodiscard]] Value derived(const State& state) const;
  void check(const State& state) const;

 private:
  friend LookAhead;
  [[nodiscard]] bool accepts(const State& state, Numbers inputs) const;
  [[nodiscard]] std::size_t note_size() const;
  [[nodiscard]] Output smooth(const State& state, std::span<const double> notes) const;

  std::shared_ptr<const detail::KalmanModel> model_;
};

}  // namespace stillwell
