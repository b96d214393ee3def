#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numbers>
#include <string>
#include <utility>
#include <vector>

#include <Eigen/Cholesky>
#include <Eigen/Core>

#include "stillwell/models/filter_rules.hpp"
#include "stillwell/models/kalman.hpp"

namespace stillwell {

template <int N>
using Vector = Eigen::Matrix<double, N, 1>;
template <int Rows, int Columns = Rows>
using Matrix = Eigen::Matrix<double, Rows, Columns>;

namespace detail {

/// An estimate of N numbers propagated through a function g. With X and Y as K deviations of x and
/// of g(x), their covariances are X W X', X W Y' and Y W Y'.
template <int N, int M, int K>
struct Propagated {
  Vector<M> mean;
  Matrix<N, K> X;
  Matrix<M, K> Y;
  Matrix<K> W;
};

/// What `Ekf` and `Ukf` share: a Kalman filter with N states and M sensors for
/// x' = f(x, dt) + noise(Q(dt)), observed as z = h(x) + noise(R). `Op` says how an estimate goes
/// through f and h, by `propagate_f(x, P, dt)` and `propagate_h(x, P)`.
///
/// Missing sensors, the gate and overflow are as in `Kalman`. Any number of threads may call the
/// user's functions at once, and their results must depend on their arguments alone. A saved state
/// records neither them nor R, x0 and P0, so a change to those is not noticed.
template <class Op, class Params, int N, int M>
class Nonlinear : public OperatorBase<Op, Params> {
  static_assert(0 < N && 0 < M && std::size_t{std::max(N, M)} <= Components::kCapacity);

 public:
  using Input = Numbers;
  static constexpr bool kStepsOnMissing = true;
  using Output = Kalman::Output;

  struct Forecast {
    Components x{N};
    Components var{N};
    STILLWELL_FIELDS(x, var)
  };

  struct State {
    std::array<double, N> x{};
    /// The covariance, row-major.
    std::array<double, std::size_t{N} * N> P{};
    std::int64_t gated = 0;
    Time time = kNoTime;
    STILLWELL_FIELDS(x, P, gated, time)
  };

  /// If one of the user's functions throws, the state stays as it was.
  Output update(State& state, Numbers z, Time time) const {
    Output out = missing();
    State next = state;
    const double dt = needs_time() ? advance_clock(next.time, time) : 1;
    const Estimate predicted = dt > 0 ? predict(estimate(state), dt) : estimate(state);
    const bool has_reading = !std::ranges::all_of(z, is_missing);
    const Estimate updated = has_reading ? correct(predicted, z, out) : predicted;
    const Estimate& result =
        has_reading && is_gated(this->params(), out.nis, next.gated) ? predicted : updated;
    if (result.x.allFinite() && result.P.allFinite()) {
      store(result, next);
      report(estimate(next), out);
    } else {
      store({this->params().x0, this->params().P0}, next);
      out = missing();
    }
    state = next;
    return out;
  }

  [[nodiscard]] std::vector<Forecast> forecast(const State& state, Extent horizon) const {
    const double dt = needs_time() ? std::chrono::duration<double>(horizon.duration()).count() : 1;
    std::vector<Forecast> results(needs_time() ? 1 : static_cast<std::size_t>(horizon.rows()));
    Estimate ahead = estimate(state);
    for (Forecast& result : results) report(ahead = predict(ahead, dt), result);
    return results;
  }

  [[nodiscard]] State initial() const {
    State state;
    store({this->params().x0, this->params().P0}, state);
    return state;
  }
  [[nodiscard]] Output missing() const { return {Components{N}, Components{N}, Components{M}}; }
  [[nodiscard]] Arity arity() const { return {M, M}; }
  [[nodiscard]] bool needs_time() const { return this->params().timed; }
  [[nodiscard]] Time clock(const State& state) const { return state.time; }
  void check(const State& state) const {
    const auto [x, P] = estimate(state);
    require(state.gated >= 0, "gated must not be negative");
    require(x.allFinite() && P.allFinite(), "x and P must be finite");
    require(P == P.transpose() && P.diagonal().minCoeff() >= 0,
            "P must be symmetric, with no negative variance");
  }

 protected:
  explicit Nonlinear(Params given) : OperatorBase<Op, Params>(std::move(given)) {
    const Params& p = this->params();
    if (!p.f || !p.h || !p.Q) this->refuse("the functions f, h and Q are required");
    if (!p.x0.allFinite()) this->refuse("x0 must be finite");
    check_covariance("R", p.R);
    check_covariance("P0", p.P0);
  }

  /// Declares the parameters and outputs that `Ekf` and `Ukf` share.
  static Declaration<Params> declare(std::string name, std::string help) {
    return Declaration<Params>(std::move(name), std::move(help))
        .param("timed", &Params::timed, "Whether dt is the seconds since the last row, or 1.")
        .param("gate", &Params::gate, above(0), "A row whose nis is above this is ignored.")
        .param("max_gated", &Params::max_gated, at_least(1), "The most such rows in a row.")
        .output("x", "The estimate of each state.")
        .output("var", "Its variance.")
        .output("innovation", "Each reading less its prediction.")
        .output("nis", "The normalised innovation squared.")
        .output("loglik", "The log-likelihood of the row's readings.");
  }

  [[nodiscard]] Vector<M> residual(const Vector<M>& a, const Vector<M>& b) const {
    return this->params().residual ? this->params().residual(a, b) : Vector<M>{a - b};
  }

 private:
  struct Estimate {
    Vector<N> x;
    Matrix<N> P;
  };

  [[nodiscard]] const Op& op() const { return static_cast<const Op&>(*this); }

  [[nodiscard]] Estimate predict(const Estimate& now, double dt) const {
    const auto moved = op().propagate_f(now.x, now.P, dt);
    return {moved.mean, (moved.Y * moved.W * moved.Y.transpose()) + this->params().Q(dt)};
  }

  /// Updates in Joseph's form, and reports the innovation. A missing sensor is replaced by one that
  /// is independent of the state, with an innovation of 0 and a variance of 1.
  Estimate correct(const Estimate& prior, Numbers inputs, Output& out) const {
    auto [expected, X, Y, W] = op().propagate_h(prior.x, prior.P);
    const Eigen::Map<const Vector<M>> z{inputs.data()};
    Vector<M> y = residual(z.array().isFinite().select(z, expected), expected);
    Matrix<M> R = this->params().R;
    double present = 0;
    for (int i = 0; i < M; ++i) {
      if (is_missing(z[i])) {
        y[i] = 0;
        Y.row(i).setZero();
        R.row(i).setZero();
        R.col(i) = Vector<M>::Unit(i);
      } else {
        out.innovation[static_cast<std::size_t>(i)] = y[i];
        ++present;
      }
    }
    const Eigen::LDLT<Matrix<M>> S{(Y * W * Y.transpose()) + R};
    out.nis = y.dot(S.solve(y));
    out.loglik = -0.5 * (out.nis + S.vectorD().array().log().sum() +
                         (present * std::log(2 * std::numbers::pi)));
    const Matrix<N, M> K = S.solve(Y * W * X.transpose()).transpose();
    X -= K * Y;
    return {prior.x + (K * y), (X * W * X.transpose()) + (K * R * K.transpose())};
  }

  static Estimate estimate(const State& state) {
    return {Vector<N>::Map(state.x.data()), Matrix<N>::Map(state.P.data())};
  }

  static void store(const Estimate& estimate, State& state) {
    Vector<N>::Map(state.x.data()) = estimate.x;
    auto P = Matrix<N>::Map(state.P.data());
    P = (estimate.P / 2) + (estimate.P.transpose() / 2);
    P.diagonal() = P.diagonal().cwiseMax(0);
  }

  static void report(const Estimate& estimate, auto& out) {
    Vector<N>::Map(&out.x[0]) = estimate.x;
    Vector<N>::Map(&out.var[0]) = estimate.P.diagonal();
  }

  template <int Size>
  void check_covariance(const char* name, const Matrix<Size>& matrix) const {
    if (!is_covariance({matrix.data(), std::size_t{Size} * Size}, Size)) {
      this->refuse(std::string{name} + " must be symmetric and positive semi-definite");
    }
  }
};

}  // namespace detail

}  // namespace stillwell
