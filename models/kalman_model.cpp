// Builds and validates a filter's matrices from its parameters.

#include "kalman_model.hpp"

#include <cmath>
#include <optional>
#include <utility>

#include <fmt/format.h>

namespace stillwell::detail {
namespace {

/// Row-major.
using Matrix = std::vector<double>;

/// The side of the square matrix that an array stands for, or 0 for a scalar, which fits any size.
std::size_t side(const Array& array) { return array.rank() == 0 ? 0 : array.columns(); }

std::size_t count_states(const KalmanParams& p) {
  const std::size_t in_x0 = p.x0.rank() == 0 ? 0 : p.x0.numbers().size();
  for (const std::size_t size : {side(p.F), side(p.H), side(p.Q), side(p.P0), in_x0}) {
    if (size > 0) return size;
  }
  return 1;
}

/// A scalar H means one sensor per state or, with a single state, as many sensors as R has.
std::size_t count_sensors(const KalmanParams& p, std::size_t states) {
  if (p.H.rank() > 0) return p.H.rows();
  return states == 1 ? std::max(side(p.R), states) : states;
}

Matrix reshape(const char* name, const Array& array, std::size_t rows, std::size_t columns) {
  const bool fits = array.rank() == 2 ? array.rows() == rows : rows == 1 || columns == 1;
  if (!fits || array.numbers().size() != rows * columns) {
    throw UsageError(fmt::format("{} must be {} by {}, not {} by {}", name, rows, columns,
                                 array.rows(), array.columns()));
  }
  return array.numbers();
}

/// A number stands for a multiple of the identity, and a list for a diagonal.
Matrix square(const char* name, const Array& array, std::size_t n) {
  if (array.empty()) throw UsageError(fmt::format("{} is empty", name));
  if (array.rank() == 2) return reshape(name, array, n, n);
  if (array.rank() == 1 && side(array) != n) {
    throw UsageError(fmt::format("{} as a list is a diagonal, so it must have {} numbers, not {}",
                                 name, n, side(array)));
  }
  Matrix matrix(n * n);
  for (std::size_t i = 0; i < n; ++i) matrix[i * (n + 1)] = array.numbers()[i * side(array) / n];
  return matrix;
}

/// Returns a matrix's packed factors, or nothing if it is not a covariance. Pivoted Cholesky, with
/// the least explained variable as each pivot, must leave only rounding error. The remainder is
/// compared with each variable's own variance, so that units do not matter.
std::optional<std::vector<double>> try_factors(std::span<const double> matrix, std::size_t n) {
  Matrix rest(matrix.begin(), matrix.end());
  const auto deviation = [&](std::size_t i) { return std::sqrt(matrix[i * (n + 1)]); };
  const auto unexplained = [&](std::size_t i) {
    return deviation(i) > 0 ? rest[i * (n + 1)] / matrix[i * (n + 1)] : 0;
  };
  CovarianceSum<BoundedSize<Components::kCapacity>, Components::kCapacity> terms{n};
  for (std::size_t rank = 0; rank < n; ++rank) {
    std::size_t pivot = 0;
    for (std::size_t i = 1; i < n; ++i) pivot = unexplained(i) > unexplained(pivot) ? i : pivot;
    if (!(unexplained(pivot) > kRoundingError)) break;
    const double weight = rest[pivot * (n + 1)];
    double* const term = terms.add(weight);
    for (std::size_t i = 0; i < n; ++i) term[i] = rest[(pivot * n) + i] / weight;
    for (std::size_t k = 0; k < n * n; ++k) rest[k] -= term[k / n] * weight * term[k % n];
  }
  constexpr double kSlack = 1e-9;
  for (std::size_t k = 0; k < n * n; ++k) {
    if (!(std::abs(rest[k]) <= kSlack * deviation(k / n) * deviation(k % n))) return std::nullopt;
  }
  std::vector<double> UD(triangle(n));
  terms.factor(UD.data());
  return UD;
}

std::vector<double> factors(const char* name, const Matrix& matrix, std::size_t n) {
  if (auto UD = try_factors(matrix, n)) return *std::move(UD);
  throw UsageError(fmt::format("{} must be symmetric and positive semi-definite", name));
}

}  // namespace

bool is_covariance(std::span<const double> matrix, std::size_t n) {
  return try_factors(matrix, n).has_value();
}

KalmanModel::KalmanModel(const OperatorInfo& owner, const KalmanParams& params,
                         double prior_scale) try
    : params_(params),
      states_(count_states(params)),
      sensors_(count_sensors(params, states_)),
      controls_(params.B.rank() == 2 ? params.B.columns() : std::size_t{!params.B.empty()}) {
  const std::size_t n = states_;
  if (std::max(n, sensors_) > Components::kCapacity) {
    throw UsageError(
        fmt::format("there can be at most {} states, and as many sensors", Components::kCapacity));
  }
  F_ = square("F", params.F, n);
  H_ = params.H.rank() == 0 ? square("H", params.H, n) : reshape("H", params.H, sensors_, n);
  H_.resize(sensors_ * n, H_.front());  // Further sensors of a lone state.
  if (controls_ > 0) B_ = reshape("B", params.B, n, controls_);

  const Matrix Q = square("Q", params.Q, n);
  Q_ = factors("Q", Q, n);
  R_ = square("R", params.R, sensors_);
  factors("R", R_, sensors_);
  for (std::size_t k = 0; k < R_.size(); ++k) correlated_ |= k % (sensors_ + 1) != 0 && R_[k] != 0;

  const bool is_one_number = params.x0.rank() == 0 && !params.x0.empty();
  initial_.x = is_one_number ? std::vector(n, params.x0.numbers()[0])
                             : reshape("x0", params.x0.numbers(), n, 1);
  const double largest = std::max(std::ranges::max(Q), std::ranges::max(R_));
  const Array P0 = params.P0.empty() ? prior_scale * (largest > 0 ? largest : 1) : params.P0;
  initial_.UD = factors("P0", square("P0", P0, n), n);
  if (params.P0.empty()) {
    diffuse_prior_ = P0.numbers().front();
    diffuse_innovation_ = 1e6 * (diffuse_prior_ / prior_scale);
  }
  initial_.gated = params.P0.empty() && params.gate ? params.max_gated : 0;
} catch (const UsageError& error) {
  owner.refuse(error.what());
}

}  // namespace stillwell::detail
