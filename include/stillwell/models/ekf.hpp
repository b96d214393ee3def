#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <utility>

#include "stillwell/models/nonlinear.hpp"

namespace stillwell {

template <int N, int M>
struct EkfParams {
  /// The state after dt seconds.
  std::function<Vector<N>(const Vector<N>& x, double dt)> f{};
  /// The Jacobian of f.
  std::function<Matrix<N>(const Vector<N>& x, double dt)> F{};
  /// The measurement function: the expected readings for a state.
  std::function<Vector<M>(const Vector<N>& x)> h{};
  /// The Jacobian of h.
  std::function<Matrix<M, N>(const Vector<N>& x)> H{};
  /// The covariance of the noise in a step of dt seconds.
  std::function<Matrix<N>(double dt)> Q{};
  Matrix<M> R = Matrix<M>::Identity();
  Vector<N> x0 = Vector<N>::Zero();
  Matrix<N> P0 = Matrix<N>::Identity();
  /// The difference of two readings, if it is not `a - b`, as for angles that wrap.
  std::function<Vector<M>(const Vector<M>& a, const Vector<M>& b)> residual{};
  /// If true, dt is the time since the previous row, and neither the first row nor a row with an
  /// unchanged time predicts. If false, rows need no time and dt is always 1.
  bool timed = true;
  std::optional<double> gate{};
  std::int64_t max_gated = 10;
};

/// The extended Kalman filter with N states and M sensors, which linearises f and h around the
/// estimate. See `Nonlinear` for the rest of the interface.
template <int N, int M>
class Ekf : public detail::Nonlinear<Ekf<N, M>, EkfParams<N, M>, N, M> {
  using Base = detail::Nonlinear<Ekf, EkfParams<N, M>, N, M>;

 public:
  using Params = EkfParams<N, M>;

  static const Declaration<Params>& declaration() {
    static const auto declared = Base::declare("ekf", "The extended Kalman filter.");
    return declared;
  }
  explicit Ekf(Params params) : Base(std::move(params)) {
    if (!this->params().F || !this->params().H) this->refuse("the Jacobians F and H are required");
  }

 private:
  friend Base;

  [[nodiscard]] detail::Propagated<N, N, N> propagate_f(const Vector<N>& x, const Matrix<N>& P,
                                                        double dt) const {
    return {this->params().f(x, dt), Matrix<N>::Identity(), this->params().F(x, dt), P};
  }

  [[nodiscard]] detail::Propagated<N, M, N> propagate_h(const Vector<N>& x,
                                                        const Matrix<N>& P) const {
    return {this->params().h(x), Matrix<N>::Identity(), this->params().H(x), P};
  }
};

}  // namespace stillwell
