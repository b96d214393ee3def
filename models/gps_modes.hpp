#pragma once

#include <array>
#include <complex>
#include <cstddef>

#include "gaussian.hpp"
#include "stillwell/models/gps.hpp"

// The interacting multiple model (IMM) filter of `gps`, in plane coordinates.

namespace stillwell::detail {

/// A position and a velocity, two numbers each, and the acceleration across that velocity.
inline constexpr std::size_t kPlaneStates = 5;
using PlaneState = std::array<double, kPlaneStates>;
using PlaneGaussian = Gaussian<StaticSize<kPlaneStates>>;

/// The modes of a track that has one fix, at the origin.
Gps::Modes initial_modes(double accuracy);

/// Mixes the modes and advances each by dt seconds. Unless `back` is null, writes to it the
/// smoother's backward step for the mixture, treated as one Gaussian.
void predict_modes(Gps::Modes& modes, double dt, const BackwardStep<double>* back);

/// The modes after a fix, and the fix's surprise: -2 log of the probability of a fix at least as
/// far off. For a single mode, the surprise is the normalised innovation squared.
struct ModeUpdate {
  Gps::Modes modes;
  double surprise;
};

ModeUpdate update_modes(const Gps::Modes& modes, std::complex<double> fix, double accuracy);

PlaneState mean_of(const Gps::Modes& modes);

inline double stop_probability(const Gps::Modes& modes) { return modes.front().probability; }

}  // namespace stillwell::detail
