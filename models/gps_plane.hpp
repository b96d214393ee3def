#pragma once

#include <cmath>
#include <complex>
#include <numbers>

namespace stillwell::detail {

/// A plane tangent to a spherical Earth. Distances and directions from the tangent point are exact.
/// Angles are in degrees.
struct Plane {
  /// Metres along the first axis, plus i times those along the second, which is to its right.
  using Point = std::complex<double>;

  static constexpr double kRadius = 6'371'008.8;
  static constexpr double kDegree = std::numbers::pi / 180;

  double lat;
  double lon;
  /// Where the first axis points, from north.
  double axis;

  [[nodiscard]] Point project(double to_lat, double to_lon) const {
    const double apart = (to_lon - lon) * kDegree;
    const double rise = (to_lat - lat) * kDegree;
    const double ring = std::cos(to_lat * kDegree);
    // 1 - cos(apart), without the cancellation.
    const double inward = ring * 2 * std::sin(apart / 2) * std::sin(apart / 2);
    const Point level{std::sin(rise) + (std::sin(lat * kDegree) * inward), ring * std::sin(apart)};
    const double up = std::cos(rise) - (std::cos(lat * kDegree) * inward);
    return std::polar(kRadius * std::atan2(std::abs(level), up),
                      std::arg(level) - (axis * kDegree));
  }

  /// The plane after it has rolled, without turning, until it touches at `point`.
  [[nodiscard]] Plane rolled(Point point) const {
    const double angle = std::abs(point) / kRadius;
    const Point way = std::polar(1.0, std::arg(point) + (axis * kDegree));
    // Vectors in the plane of the tangent point's meridian: the real part points away from the
    // Earth's axis, and the imaginary part towards the north pole.
    const Point vertical = std::polar(1.0, lat * kDegree);
    const Point there = vertical * Point{std::cos(angle), std::sin(angle) * way.real()};
    const Point onward = vertical * Point{-std::sin(angle), std::cos(angle) * way.real()};
    const Point equatorial{there.real(), std::sin(angle) * way.imag()};
    const Point arrival{onward.imag(), vertical.real() * way.imag()};
    return {std::atan2(there.imag(), std::abs(equatorial)) / kDegree,
            std::remainder(lon + (std::arg(equatorial) / kDegree), 360),
            std::remainder((std::arg(arrival) - std::arg(point)) / kDegree, 360)};
  }

  /// The heading of a velocity, in [0, 360).
  [[nodiscard]] double heading(Point velocity) const {
    return std::fmod(axis + (std::arg(velocity) / kDegree) + 720, 360);
  }
};

}  // namespace stillwell::detail
