#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "stillwell/core/chain.hpp"

namespace stillwell {

namespace detail {
struct KalmanModel;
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
};

/// The linear Kalman filter for x' = F x + B u + noise(Q), observed as z = H x + noise(R).
/// A row's inputs are z, then u. Each row predicts, then updates from the sensors that it has.
class Kalman : public OperatorBase<Kalman, KalmanParams> {
 public:
  using Input = Numbers;

  struct Output {
    Components x;
    Components var;
    Components innovation;
    double nis = kMissing;
    double loglik = kMissing;
    STILLWELL_FIELDS(x, var, innovation, nis, loglik)
  };

  struct State {
    std::vector<double> x;
    /// The covariance, row after row.
    std::vector<double> P;
    /// How many rows the gate has turned away since one passed it.
    std::int64_t gated = 0;
    STILLWELL_FIELDS(x, P, gated)
  };

  static const Declaration<Params>& declaration();
  explicit Kalman(Params params = {});

  /// Throws `UsageError` if there is not one input for each row of H and each column of B.
  Output update(State& state, Numbers inputs) const;

  [[nodiscard]] State initial() const;
  [[nodiscard]] Output missing() const;
  [[nodiscard]] Arity arity() const;
  void check(const State& state) const;

 private:
  std::shared_ptr<const detail::KalmanModel> model_;
};

}  // namespace stillwell
