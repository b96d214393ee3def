#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "stillwell/core/chain.hpp"
#include "stillwell/models/smoothed.hpp"

namespace stillwell {

namespace detail {
class KalmanModel;
}  // namespace detail

struct KalmanParams {
  Array F = 1.0;
  Array H = 1.0;
  Array Q = 1.0;
  Array R = 1.0;
  Array x0 = 0.0;
  Array P0{};
  Array B{};
  std::optional<double> gate{};
  std::int64_t max_gated = 10;
  std::int64_t lag = 0;
};

/// The linear Kalman filter for x' = F x + B u + noise(Q), observed as z = H x + noise(R).
/// A row's inputs are z, then u. Each row predicts, then updates from the sensors that it has.
class Kalman : public detail::BuiltIn<Kalman, KalmanParams> {
 public:
  using Input = Numbers;
  using LookAhead = Smoothed<Kalman>;
  static constexpr bool kStepsOnMissing = true;

  struct Output {
    Components x;
    Components var;
    Components innovation;
    double nis = kMissing;
    double loglik = kMissing;
    STILLWELL_FIELDS(x, var, innovation, nis, loglik)
  };

  /// The state and the readings to expect, each with its variance.
  struct Forecast {
    Components x;
    Components var;
    Components z;
    Components z_var;
    STILLWELL_FIELDS(x, var, z, z_var)
  };

  struct State {
    std::vector<double> x;
    /// The covariance is U D U', with U unit upper triangular and D diagonal. This is the upper
    /// triangle of U, column after column, with D in place of its ones.
    std::vector<double> UD;
    /// The number of consecutive rows that the gate has rejected.
    std::int64_t gated = 0;
    STILLWELL_FIELDS(x, UD, gated)
  };

  static const Declaration<Params>& declaration();
  explicit Kalman(Params params = {});

  Output update(State& state, Numbers inputs, Time time = kNoTime, double* note = nullptr) const;
  /// Assumes control inputs of 0.
  [[nodiscard]] std::vector<Forecast> forecast(const State& state, Extent horizon) const;

  [[nodiscard]] State initial() const;
  [[nodiscard]] Output missing() const;
  [[nodiscard]] Arity arity() const;
  [[nodiscard]] bool looks_ahead() const { return params().lag > 0; }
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
