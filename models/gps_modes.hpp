#pragma once

#include <array>
#include <complex>
#include <cstddef>

#include "gaussian.hpp"
#include "stillwell/models/gps.hpp"

// The interacting multiple model filter of `gps`, in a plane. It knows nothing of the Earth.

namespace stillwell::detail {

/// A position and a velocity, two numbers each, and the acceleration across that velocity.
inline constexpr std::size_t kPlaneStates = 5;
using PlaneState = std::array<double, kPlaneStates>;
using PlaneGaussian = Gaussian<Exactly<kPlaneStates>>;

/// The modes of a track that has one fix, at the origin.
Gps::Modes first_modes(double accuracy);

/// Mixes the modes, and steps each by dt seconds. If there is a `back`, it gets the step back for
/// the mixture as one Gaussian.
void predict_modes(Gps::Modes& modes, double dt, const StepBack<double>* back);

/// What the modes would be after a fix, and how unlikely it was: -2 log of the chance of one so far
/// off. For a single mode, that is the normalised innovation squared.
struct Updated {
  Gps::Modes modes;
  double surprise;
};

Updated update_modes(const Gps::Modes& modes, std::complex<double> fix, double accuracy);

PlaneState mean_of(const Gps::Modes& modes);

/// The probability that the vehicle stands still.
inline double stopped(const Gps::Modes& modes) { return modes.front().probability; }

}  // namespace stillwell::detail
