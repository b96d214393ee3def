#include "kalman_model.hpp"

#include <algorithm>
#include <limits>

#include <Eigen/Cholesky>
#include <fmt/format.h>

namespace stillwell::detail {
namespace {

using Eigen::Index;

[[noreturn]] void refuse(const std::string& reason) { Kalman::declaration().info().refuse(reason); }

/// The side of the square matrix that an array stands for, or 0 if any will do.
Index side(const Array& array) {
  return array.rank() == 0 ? 0 : static_cast<Index>(array.columns());
}

RowMatrix reshape(const char* name, const Array& array, Index rows, Index columns) {
  const bool fits =
      array.rank() == 2 ? std::cmp_equal(array.rows(), rows) : rows == 1 || columns == 1;
  if (!fits || std::ssize(array.numbers()) != rows * columns) {
    refuse(fmt::format("{} must be {} by {}, not {} by {}", name, rows, columns, array.rows(),
                       array.columns()));
  }
  return Eigen::Map<const RowMatrix>(array.numbers().data(), rows, columns);
}

/// A number stands for a multiple of the identity, and a list for a diagonal.
RowMatrix square(const char* name, const Array& array, Index size) {
  if (array.empty()) refuse(fmt::format("{} is empty", name));
  if (array.rank() == 2) return reshape(name, array, size, size);
  if (array.rank() == 1 && side(array) != size) {
    refuse(fmt::format("{} as a list is a diagonal, so it must have {} numbers, not {}", name, size,
                       side(array)));
  }
  RowMatrix matrix = RowMatrix::Zero(size, size);
  for (Index i = 0; i < size; ++i) {
    matrix(i, i) = array.numbers()[array.rank() == 0 ? 0 : static_cast<std::size_t>(i)];
  }
  return matrix;
}

/// Whether the matrix is symmetric and positive semi-definite, but for rounding. It is judged as
/// correlations, so that the units of the variables do not matter.
bool is_covariance(const RowMatrix& matrix) {
  constexpr double kSlack = 1e-9;
  Eigen::MatrixXd scaled = Eigen::MatrixXd::Identity(matrix.rows(), matrix.cols()) * kSlack;
  for (Index i = 0; i < matrix.rows(); ++i) {
    for (Index j = 0; j < matrix.cols(); ++j) {
      const double scale = std::sqrt(matrix(i, i)) * std::sqrt(matrix(j, j));
      if (!(std::abs(matrix(i, j) - matrix(j, i)) <= kSlack * scale)) return false;
      if (matrix(i, j) == 0) continue;
      if (scale == 0) return false;
      scaled(i, j) += matrix(i, j) / scale;
    }
  }
  return scaled.llt().info() == Eigen::Success;
}

RowMatrix covariance(const char* name, const Array& array, Index size) {
  const RowMatrix matrix = square(name, array, size);
  if (!is_covariance(matrix)) {
    refuse(fmt::format("{} must be symmetric and positive semi-definite", name));
  }
  return (matrix / 2) + (matrix.transpose() / 2);
}

Index count_states(const KalmanParams& p) {
  const Index in_x0 = p.x0.rank() == 0 ? 0 : std::ssize(p.x0.numbers());
  for (const Index size : {side(p.F), side(p.H), side(p.Q), side(p.P0), in_x0}) {
    if (size > 0) return size;
  }
  return 1;
}

}  // namespace

KalmanModel::KalmanModel(const KalmanParams& params)
    : gate(params.gate.value_or(std::numeric_limits<double>::infinity())),
      max_gated(params.max_gated) {
  const Index n = count_states(params);
  const Index m = params.H.rank() == 0 ? n : static_cast<Index>(params.H.rows());
  if (std::cmp_greater(std::max(n, m), Components::kCapacity)) {
    refuse(
        fmt::format("there can be at most {} states, and as many sensors", Components::kCapacity));
  }
  F = square("F", params.F, n);
  H = params.H.rank() == 0 ? square("H", params.H, n) : reshape("H", params.H, m, n);
  Q = covariance("Q", params.Q, n);
  R = covariance("R", params.R, m);
  correlated = !R.isDiagonal(0);

  x0 = params.x0.rank() == 0 ? RowMatrix{square("x0", params.x0, n).diagonal()}
                             : reshape("x0", params.x0.numbers(), n, 1);

  // Vague enough that the first readings decide, and not so vague that they drown in rounding.
  constexpr double kVague = 1e9;
  const double noise = std::max(Q.maxCoeff(), R.maxCoeff());
  P0 = covariance("P0", params.P0.empty() ? Array(kVague * (noise > 0 ? noise : 1)) : params.P0, n);

  const Index k = params.B.rank() == 2 ? static_cast<Index>(params.B.columns()) : 1;
  B = params.B.empty() ? RowMatrix(n, 0) : reshape("B", params.B, n, k);
}

}  // namespace stillwell::detail
