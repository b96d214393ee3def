#pragma once

#include <Eigen/Core>

#include "stillwell/models/kalman.hpp"

namespace stillwell::detail {

using RowMatrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

/// A filter's parameters as full matrices whose shapes agree.
struct KalmanModel {
  /// Throws `UsageError` for a wrong shape, or a covariance that is not one.
  explicit KalmanModel(const KalmanParams& params);

  [[nodiscard]] std::size_t states() const { return static_cast<std::size_t>(F.rows()); }
  [[nodiscard]] std::size_t sensors() const { return static_cast<std::size_t>(H.rows()); }
  [[nodiscard]] std::size_t controls() const { return static_cast<std::size_t>(B.cols()); }

  RowMatrix F, H, Q, R, x0, P0, B;
  /// Whether R has anything off its diagonal.
  bool correlated;
  /// Infinite where there is no gate.
  double gate;
  std::int64_t max_gated;
};

}  // namespace stillwell::detail
