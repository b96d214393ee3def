#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <limits>
#include <span>

#include "features.hpp"
#include "stillwell/models/filter_rules.hpp"

// The arithmetic that the linear filters and their smoothers share.
//
// A covariance is held as its factors U D U', with U unit upper triangular and D diagonal. It is
// then positive semi-definite whatever the rounding, and a small variance survives beside a huge
// one. The factors are packed as one upper triangle, column after column, with D on its diagonal.

namespace stillwell::detail {

/// The index of row i, column j in packed factors.
constexpr std::size_t packed(std::size_t i, std::size_t j) { return triangle(j) + i; }

/// A size that is known at compile time, so that loops unroll.
template <std::size_t N>
struct StaticSize {
  static constexpr std::size_t kMaxSize = N;
  constexpr StaticSize(std::size_t /*n*/ = N) {}
  constexpr operator std::size_t() const { return N; }
};

/// A size that is known only at run time. Arrays have capacity N, so they stay on the stack.
template <std::size_t N>
struct BoundedSize {
  static constexpr std::size_t kMaxSize = N;
  constexpr BoundedSize(std::size_t size) : n(size) {}
  constexpr operator std::size_t() const { return n; }
  std::size_t n;
};

/// A transition x' = F x + noise. F is row-major, and the noise covariance is packed factors.
struct Step {
  const double* F;
  const double* noise;
};

/// 1 / variance, or 0 if the variance is zero or subnormal.
inline double reciprocal(double variance) {
  return variance >= std::numeric_limits<double>::min() ? 1 / variance : 0;
}

/// A covariance as a sum of terms w v v', with room for `kTerms` of them.
template <class Size, std::size_t kTerms>
class CovarianceSum {
 public:
  explicit CovarianceSum(Size n) : n_(n) {}

  /// Adds a term, and returns its v for the caller to fill.
  double* add(double weight) {
    weights_[count_] = weight;
    return terms_[count_++].data();
  }

  /// Writes the packed factors of the sum. May overwrite the terms.
  void factor(double* UD) {
    if (!factor_sum(UD)) [[unlikely]] {
      factor_terms(UD);
    }
  }

 private:
  /// The fast path: sums the terms and applies Cholesky's method. Returns false if cancellation
  /// loses more than three digits of a variance.
  bool factor_sum(double* UD) const {
    std::array<double, triangle(Size::kMaxSize)> P;
    std::fill_n(P.begin(), triangle(n_), 0.0);
    for (std::size_t k = 0; k < count_; ++k) {
      for (std::size_t j = 0; j < n_; ++j) {
        if (terms_[k][j] == 0) continue;
        const double weighted = weights_[k] * terms_[k][j];
        for (std::size_t i = 0; i <= j; ++i) P[packed(i, j)] += weighted * terms_[k][i];
      }
    }
    std::array<double, Size::kMaxSize> least;
    for (std::size_t j = 0; j < n_; ++j) least[j] = 1e-3 * P[packed(j, j)];
    for (std::size_t j = n_; j-- > 0;) {
      const double d = UD[packed(j, j)] = P[packed(j, j)];
      if (!(d >= least[j])) return false;
      for (std::size_t k = 0; k < j; ++k) {
        const double u = UD[packed(k, j)] = d > 0 ? P[packed(k, j)] / d : 0;
        for (std::size_t i = 0; i <= k; ++i) P[packed(i, k)] -= u * P[packed(i, j)];
      }
    }
    return true;
  }

  /// Thornton's weighted Gram-Schmidt, which never forms the sum.
  void factor_terms(double* UD) {
    for (std::size_t j = n_; j-- > 0;) {
      std::array<double, Size::kMaxSize> dots;
      std::fill_n(dots.begin(), j + 1, 0.0);
      for (std::size_t k = 0; k < count_; ++k) {
        const double weighted = weights_[k] * terms_[k][j];
        for (std::size_t i = 0; i <= j; ++i) dots[i] += weighted * terms_[k][i];
      }
      const double d = UD[packed(j, j)] = dots[j];
      for (std::size_t i = 0; i < j; ++i) UD[packed(i, j)] = d > 0 ? dots[i] / d : 0;
      for (std::size_t k = 0; k < count_; ++k) {
        for (std::size_t i = 0; i < j; ++i) {
          // Zero any rounding error, which a huge weight would turn into spurious variance.
          const double rest = terms_[k][i] - (UD[packed(i, j)] * terms_[k][j]);
          terms_[k][i] = std::abs(rest) < kRoundingError * std::abs(terms_[k][i]) ? 0 : rest;
        }
      }
    }
  }

  Size n_;
  std::size_t count_ = 0;
  std::array<double, kTerms> weights_;
  std::array<std::array<double, Size::kMaxSize>, kTerms> terms_;
};

/// A reading's normalised innovation squared, and the variance of its innovation.
struct Innovation {
  double nis;
  double s;
};

/// An estimate: a mean and a factored covariance.
template <class Size>
struct Gaussian {
  explicit Gaussian(Size size = {}) : n(size) {}
  Gaussian(Size size, const double* mean, const double* factors) : n(size) {
    std::copy_n(mean, std::size_t{n}, x.begin());
    std::copy_n(factors, triangle(n), UD.begin());
  }

  void store(double* mean, double* factors) const {
    std::copy_n(x.begin(), std::size_t{n}, mean);
    std::copy_n(UD.begin(), triangle(n), factors);
  }

  /// h' x.
  [[nodiscard]] double mean_of(const double* h) const {
    double sum = h[0] * x[0];
    for (std::size_t i = 1; i < n; ++i) sum += h[i] * x[i];
    return sum;
  }

  /// h' P h.
  [[nodiscard]] double variance_of(const double* h) const {
    double sum = 0;
    for (std::size_t j = 0; j < n; ++j) sum += along(h, j) * UD[packed(j, j)] * along(h, j);
    return sum;
  }

  /// P(i, j), for i <= j.
  [[nodiscard]] double covariance(std::size_t i, std::size_t j) const {
    double sum = (i == j ? 1 : UD[packed(i, j)]) * UD[packed(j, j)];
    for (std::size_t k = j + 1; k < n; ++k) {
      sum += UD[packed(i, k)] * UD[packed(k, k)] * UD[packed(j, k)];
    }
    return sum;
  }

  [[nodiscard]] bool is_finite() const {
    double zero = 0;
    for (std::size_t i = 0; i < n; ++i) zero += (0 * x[i]) + (0 * covariance(i, i));
    return zero == 0;
  }

  void predict(Step step) {
    predict_covariance(step);
    predict_mean(step.F);
  }

  void predict_covariance(Step step) {
    CovarianceSum<Size, 2 * Size::kMaxSize> terms{n};
    for (std::size_t j = 0; j < n; ++j) {
      column(step.noise, j, terms.add(step.noise[packed(j, j)]));
    }
    for (std::size_t j = 0; j < n; ++j) image(step.F, j, terms.add(UD[packed(j, j)]));
    terms.factor(UD.data());
  }

  void predict_mean(const double* F) {
    std::array<double, Size::kMaxSize> next;
    for (std::size_t i = 0; i < n; ++i) next[i] = mean_of(F + (i * n));
    std::copy_n(next.begin(), std::size_t{n}, x.begin());
  }

  /// Bierman's update from one reading z = h' x + noise of variance r. If the innovation variance s
  /// is 0 (a noiseless reading of an exactly known value), nothing changes.
  Innovation update(const double* h, double z, double r) {
    std::array<double, Size::kMaxSize> Ph;
    double s = r;
    double inverse = reciprocal(s);
    for (std::size_t j = 0; j < n; ++j) {
      const double f = along(h, j);
      Ph[j] = UD[packed(j, j)] * f;
      if (f == 0) continue;
      const double pull = f * inverse;
      for (std::size_t i = 0; i < j; ++i) {
        const double u = UD[packed(i, j)];
        UD[packed(i, j)] = u - (pull * Ph[i]);
        Ph[i] += u * Ph[j];
      }
      const double before = s;
      s += Ph[j] * f;
      inverse = reciprocal(s);
      if (inverse > 0) UD[packed(j, j)] *= before * inverse;
    }
    const double y = z - mean_of(h);
    for (std::size_t i = 0; i < n; ++i) x[i] += Ph[i] * inverse * y;
    return {y * inverse * y, s};
  }

  /// Adds the covariance, times `weight`, to a `CovarianceSum`.
  void add_to(auto& terms, double weight) const {
    for (std::size_t j = 0; j < n; ++j) column(UD.data(), j, terms.add(weight * UD[packed(j, j)]));
  }

  /// Adds the joint covariance of the states before and after a step, as 2 n terms. With
  /// `whitened`, the earlier state is represented by e, where state = x + U e.
  void add_to(auto& terms, double weight, Step step, bool whitened) const {
    for (std::size_t j = 0; j < n; ++j) {
      double* const carried = terms.add(weight * UD[packed(j, j)]);
      column(UD.data(), j, carried);
      if (whitened) std::fill_n(carried, j, 0.0);
      image(step.F, j, carried + n);
      double* const fresh = terms.add(weight * step.noise[packed(j, j)]);
      std::fill_n(fresh, std::size_t{n}, 0.0);
      column(step.noise, j, fresh + n);
    }
  }

  Size n;
  std::array<double, Size::kMaxSize> x;
  std::array<double, triangle(Size::kMaxSize)> UD;

 private:
  /// h' times column j of U.
  [[nodiscard]] double along(const double* h, std::size_t j) const {
    double sum = h[j];
    for (std::size_t i = 0; i < j; ++i) sum += h[i] * UD[packed(i, j)];
    return sum;
  }

  /// F times column j of U.
  void image(const double* F, std::size_t j, double* out) const {
    for (std::size_t i = 0; i < n; ++i) out[i] = along(F + (i * n), j);
  }

  /// Column j of the U in `factors`.
  void column(const double* factors, std::size_t j, double* out) const {
    for (std::size_t i = 0; i < n; ++i) {
      out[i] = i < j ? factors[packed(i, j)] : static_cast<double>(i == j);
    }
  }
};

/// A backward step of the Rauch-Tung-Striebel smoother, a = offset + G b + noise, from the state b
/// after a row to the state a before it. A view of `size(n)` numbers; `T` may be const.
template <class T>
struct BackwardStep {
  static constexpr std::size_t size(std::size_t n) { return n + (n * n) + triangle(n); }

  BackwardStep(std::size_t states, T* numbers)
      : n(states), offset(numbers), G(offset + n), noise(G + (n * n)) {}

  /// Sets the step from the joint estimate of a and the later state, whose U is [[V, G], [0, W]]. b
  /// is whitened: the later state is its mean plus W b.
  template <class Size>
  void set(const Gaussian<Size>& joint) const {
    std::copy_n(joint.x.begin(), n, offset);
    std::copy_n(joint.UD.begin(), triangle(n), noise);
    for (std::size_t k = 0; k < n * n; ++k) G[k] = joint.UD[packed(k / n, n + (k % n))];
  }

  /// Turns an estimate of b into one of a.
  template <class Size>
  void apply(Gaussian<Size>& estimate) const {
    estimate.predict_covariance({G, noise});
    apply_to_mean(estimate);
  }

  template <class Size>
  void apply_to_mean(Gaussian<Size>& estimate) const {
    estimate.predict_mean(G);
    for (std::size_t i = 0; i < n; ++i) estimate.x[i] += offset[i];
  }

  std::size_t n;
  T* offset;
  T* G;
  T* noise;
};

/// Whether a loaded estimate has n states, finite numbers and no negative variance in D.
inline bool is_estimate(std::size_t n, std::span<const double> x, std::span<const double> UD) {
  if (x.size() != n || UD.size() != triangle(n)) return false;
  for (std::size_t j = 0; j < n; ++j) {
    if (UD[packed(j, j)] < 0) return false;
  }
  return all_finite(x) && all_finite(UD);
}

}  // namespace stillwell::detail
