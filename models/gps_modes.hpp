#pragma once

#include <array>
#include <complex>

#include "gaussian.hpp"
#include "stillwell/models/gps.hpp"

// The interacting multiple model filter of `gps`, in a plane. It knows nothing of the Earth.

namespace stillwell::detail {

/// A position and a velocity, two numbers each.
using PlaneState = std::array<double, 4>;
using PlaneGaussian = Gaussian<Exactly<4>>;

/// The modes of a track that has one fix, at the origin.
Gps::Modes first_modes(double accuracy);

/// Mixes the modes, and steps each by dt seconds. If there is a `back`, it gets the step back for
/// the mixture as one Gaussian.
void predict_modes(Gps::Modes& modes, double dt, const StepBack<double>* back);

/// Updates each mode and its probability from a fix. Returns the least normalised innovation
/// squared in any mode, and changes nothing if that is above `gate`.
double update_modes(Gps::Modes& modes, std::complex<double> fix, double accuracy, double gate);

PlaneState mean_of(const Gps::Modes& modes);

/// The probability that the vehicle stands still.
inline double stopped(const Gps::Modes& modes) { return modes.front().probability; }

}  // namespace stillwell::detail
