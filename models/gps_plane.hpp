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
    const Point half = std::polar(1.0, (to_lon - lon) * kDegree / 2);
    const Point rise = std::polar(1.0, (to_lat - lat) * kDegree);
    const Point vertical = std::polar(1.0, lat * kDegree);
    const double outward = 2 * (vertical * rise).real() * half.imag();
    // The cosine of the latitude times 1 - cos(to_lon - lon), without the cancellation.
    const double inward = outward * half.imag();
    const Point level{rise.imag() + (vertical.imag() * inward), outward * half.real()};
    const double sine = length(level);
    const double metres = kRadius * std::atan2(sine, rise.real() - (vertical.real() * inward));
    return (sine > 0 ? level / sine : 1) * std::polar(metres, -axis * kDegree);
  }

  /// The plane after it has rolled, without turning, until it touches at `point`.
  [[nodiscard]] Plane rolled(Point point) const {
    const double metres = length(point);
    if (metres == 0) return *this;
    const Point arc = std::polar(1.0, metres / kRadius);
    const Point way = point / metres * std::polar(1.0, axis * kDegree);
    // Vectors in the plane of the tangent point's meridian: the real part points away from the
    // Earth's axis, and the imaginary part towards the north pole.
    const Point vertical = std::polar(1.0, lat * kDegree);
    const Point there = vertical * Point{arc.real(), arc.imag() * way.real()};
    const Point onward = vertical * Point{-arc.imag(), arc.real() * way.real()};
    const Point equatorial{there.real(), arc.imag() * way.imag()};
    const Point arrival{onward.imag(), vertical.real() * way.imag()};
    return {degrees({length(equatorial), there.imag()}), wrapped(lon + degrees(equatorial)),
            degrees(arrival * std::conj(point))};
  }

  /// The heading of a velocity, in [0, 360).
  [[nodiscard]] double heading(Point velocity) const {
    const double angle = wrapped(axis + degrees(velocity));
    const double turned = angle < 0 ? angle + 360 : angle;
    return turned < 360 ? turned : 0;
  }

  /// Faster than `std::abs`, whose care over overflow no distance on the Earth needs.
  static double length(Point point) {
    return std::sqrt((point.real() * point.real()) + (point.imag() * point.imag()));
  }
  static double degrees(Point point) { return std::arg(point) / kDegree; }
  /// The same angle, from -180 to 180.
  static double wrapped(double angle) {
    return std::abs(angle) <= 180 ? angle : std::remainder(angle, 360);
  }
};

}  // namespace stillwell::detail
