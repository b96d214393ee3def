#pragma once

#include <array>
#include <complex>
#include <cstddef>

#include <Eigen/Core>

#include "gaussian.hpp"
#include "stillwell/models/gps.hpp"

// The interacting multiple model (IMM) filter of `gps`, in plane coordinates (Blom and Bar-Shalom,
// 1988).

namespace stillwell::detail {

/// A position and a velocity, two numbers each, and the acceleration across that velocity.
inline constexpr std::size_t kPlaneStates = 5;
using PlaneState = std::array<double, kPlaneStates>;

/// The mean over all modes, and the probability of standing still.
struct MeanMotion {
  PlaneState x{};
  double stopped = 0;
};

/// How well a prediction explains a fix.
struct FixScore {
  /// -2 log of the probability of a fix at least as far off. For a single mode, this is the
  /// normalised innovation squared.
  double surprise;
  /// -2 log of the fix's probability density, less a constant. Unlike the surprise, it favours the
  /// sharper of two predictions.
  double deviance;
};

/// The modes, unpacked so that each arithmetic operation applies to all of them at once.
class Mixture {
 public:
  /// One number for each mode.
  using Lanes = Eigen::Array<double, std::tuple_size_v<Gps::Modes>, 1>;
  using Vector = std::array<Lanes, kPlaneStates>;
  /// An upper triangle, in the order of `packed`.
  using Symmetric = std::array<Lanes, triangle(kPlaneStates)>;

  /// Mixes a track's modes and advances each to the time of a fix. Unless `back` is null, writes to
  /// it the mean of the smoother's backward step for the mixture, treated as one Gaussian.
  Mixture(const Gps::Track& track, const Gps::Fix& fix, const BackwardStep<double>* back = nullptr);

  [[nodiscard]] FixScore score(std::complex<double> fix, double accuracy) const;
  /// Updates from a fix, and returns the score that it had.
  FixScore update(std::complex<double> fix, double accuracy);

  [[nodiscard]] MeanMotion mean() const;
  /// The modes in their stored form, with positions measured from `origin`.
  void store(Gps::Modes& modes, std::complex<double> origin = 0) const;

 private:
  struct Residual;

  void mix(const Gps::Modes& modes, double dt);
  [[nodiscard]] Residual residual(std::complex<double> fix, double accuracy) const;
  void write_backward_step(const Vector& before, const std::array<Vector, kPlaneStates>& cross,
                           const BackwardStep<double>& back) const;

  Lanes probability_;
  Vector x_;
  Symmetric P_;
};

/// The modes of a track that has one fix, at the origin.
Gps::Modes initial_modes(double accuracy);

MeanMotion mean_of(const Gps::Modes& modes);

/// The modes' mean variance of the position along one axis.
double position_variance(const Gps::Modes& modes);

}  // namespace stillwell::detail
