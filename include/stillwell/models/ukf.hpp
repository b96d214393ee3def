#pragma once

#include <cmath>
#include <cstdint>
#include <functional>
#include <optional>
#include <utility>

#include "stillwell/models/nonlinear.hpp"

namespace stillwell {

/// The members up to `max_gated` are documented in `EkfParams`.
template <int N, int M>
struct UkfParams {
  std::function<Vector<N>(const Vector<N>& x, double dt)> f{};
  std::function<Vector<M>(const Vector<N>& x)> h{};
  std::function<Matrix<N>(double dt)> Q{};
  Matrix<M> R = Matrix<M>::Identity();
  Vector<N> x0 = Vector<N>::Zero();
  Matrix<N> P0 = Matrix<N>::Identity();
  std::function<Vector<M>(const Vector<M>& a, const Vector<M>& b)> residual{};
  bool timed = true;
  std::optional<double> gate{};
  std::int64_t max_gated = 10;
  /// Van der Merwe's scaled sigma points. With these defaults no weight is negative.
  double alpha = 1;
  double beta = 2;
  double kappa = 0;
};

/// The unscented Kalman filter with N states and M sensors: 2 N + 1 sigma points go through f, and
/// new ones, which include the step's noise, go through h. The points' results are averaged, so f
/// must not wrap an angle in the state. See `Nonlinear` for the rest of the interface.
template <int N, int M>
class Ukf : public detail::Nonlinear<Ukf<N, M>, UkfParams<N, M>, N, M> {
  using Base = detail::Nonlinear<Ukf, UkfParams<N, M>, N, M>;

 public:
  using Params = UkfParams<N, M>;

  static const Declaration<Params>& declaration() {
    static const auto declared =
        Base::declare("ukf", "The unscented Kalman filter.")
            .param("alpha", &Params::alpha, above(0), "How far the sigma points spread.")
            .param("beta", &Params::beta, at_least(0), "Weight for the centre; 2 suits a Gaussian.")
            .param("kappa", &Params::kappa, above(-N), "What is added to N in the spread.");
    return declared;
  }
  explicit Ukf(Params params) : Base(std::move(params)) {}

 private:
  friend Base;
  static constexpr int kPoints = (2 * N) + 1;

  [[nodiscard]] auto propagate_f(const Vector<N>& x, const Matrix<N>& P, double dt) const {
    return unscented<N>(
        x, P, [&](const Vector<N>& point) { return this->params().f(point, dt); },
        std::minus<Vector<N>>{});
  }

  [[nodiscard]] auto propagate_h(const Vector<N>& x, const Matrix<N>& P) const {
    return unscented<M>(x, P, this->params().h, [&](const Vector<M>& a, const Vector<M>& b) {
      return this->residual(a, b);
    });
  }

  /// Results are averaged as differences from the centre's, which is also right for angles.
  template <int Size>
  [[nodiscard]] detail::Propagated<N, Size, kPoints> unscented(const Vector<N>& x,
                                                               const Matrix<N>& P, const auto& g,
                                                               const auto& less) const {
    const Params& p = this->params();
    const double spread = p.alpha * p.alpha * (N + p.kappa);
    const Matrix<N> root = std::sqrt(spread) * cholesky(P);

    detail::Propagated<N, Size, kPoints> out;
    out.X << Vector<N>::Zero(), root, -root;
    const Vector<Size> centre = g(x);
    out.Y.col(0).setZero();
    for (int k = 1; k < kPoints; ++k) out.Y.col(k) = less(g(x + out.X.col(k)), centre);
    const Vector<Size> shift = out.Y.rowwise().sum() / (2 * spread);
    out.Y.colwise() -= shift;
    out.mean = centre + shift;
    out.W = Matrix<kPoints>::Identity() / (2 * spread);
    out.W(0, 0) = 2 - (N / spread) - (p.alpha * p.alpha) + p.beta;
    return out;
  }

  /// The lower Cholesky factor. Unlike Eigen's LLT, this accepts a singular covariance.
  static Matrix<N> cholesky(const Matrix<N>& P) {
    Matrix<N> root = Matrix<N>::Zero();
    for (int j = 0; j < N; ++j) {
      const Vector<N> rest = P.col(j) - (root * root.row(j).transpose());
      if (rest[j] <= detail::kRoundingError * P(j, j)) continue;
      for (int i = j; i < N; ++i) root(i, j) = rest[i] / std::sqrt(rest[j]);
    }
    return root;
  }
};

}  // namespace stillwell
