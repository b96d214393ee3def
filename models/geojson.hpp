#pragma once

#include <string>
#include <vector>

namespace stillwell::detail {

struct Position {
  double lon = 0;
  double lat = 0;

  bool operator==(const Position&) const = default;
};

/// A polygon, or a circle if it has no rings.
struct Region {
  /// Throws `UsageError` unless the centre is a place and the radius is positive.
  static Region circle(std::string name, Position centre, double radius);

  std::string name;
  /// The outer ring and then the holes, each closed. Where a ring crosses longitude 180, its
  /// longitudes go past that.
  std::vector<std::vector<Position>> rings{};
  Position centre{};
  /// In metres.
  double radius = 0;
};

/// The regions of a GeoJSON object, or of a list of them. Each is named by its feature's property
/// `label`, unless that is empty. Throws `UsageError` for invalid GeoJSON, or if it has no region.
std::vector<Region> read_geojson(const std::string& text, const std::string& label);

}  // namespace stillwell::detail
