#include "areas.hpp"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>
#include <vector>

#define BOOST_ALLOW_DEPRECATED_HEADERS
#define BOOST_BIND_GLOBAL_PLACEHOLDERS
#include <boost/geometry.hpp>
#include <boost/iterator/function_output_iterator.hpp>
#include <fmt/format.h>

#include "geojson.hpp"
#include "gps_plane.hpp"
#include "stillwell/core/error.hpp"

namespace stillwell::detail {
namespace {

namespace bg = boost::geometry;
/// Longitude, then latitude.
using Point = bg::model::d2::point_xy<double>;
using Box = bg::model::box<Point>;
using Polygon = bg::model::polygon<Point>;
using Ring = Polygon::ring_type;
using SpherePoint = bg::model::point<double, 2, bg::cs::spherical_equatorial<bg::degree>>;

constexpr double kEarthRadius = Plane::kRadius;
constexpr double kDegree = Plane::kDegree;

/// A polygon, or a circle if it has a radius. Longitudes go past 180 where it crosses that line.
struct Area {
  std::string name;
  Box bounds{};
  Polygon polygon{};
  SpherePoint centre{0, 0};
  double radius = 0;

  [[nodiscard]] bool covers(const Point& point) const {
    if (radius == 0) return bg::covered_by(point, polygon);
    return bg::distance(centre, SpherePoint{point.x(), point.y()}) * kEarthRadius <= radius;
  }
};

Area circle(const Point& centre, double radius, const std::string& name) {
  const double reach = 1.001 * radius / kEarthRadius / kDegree;  // With a margin for rounding.
  const double width =
      std::abs(centre.y()) + reach >= 90
          ? 180
          : std::asin(std::sin(reach * kDegree) / std::cos(centre.y() * kDegree)) / kDegree;
  return {.name = name,
          .bounds = {{centre.x() - width, centre.y() - reach},
                     {centre.x() + width, centre.y() + reach}},
          .centre = {centre.x(), centre.y()},
          .radius = radius};
}

Area area_of(const Region& region) {
  if (region.rings.empty()) {
    return circle({region.centre.lon, region.centre.lat}, region.radius, region.name);
  }
  const auto ring_of = [](const std::vector<Position>& corners, double shift) {
    Ring ring;
    ring.reserve(corners.size());
    for (const auto [lon, lat] : corners) ring.emplace_back(lon + shift, lat);
    return ring;
  };
  Area area{region.name};
  area.polygon.outer() = ring_of(region.rings.front(), 0);
  bg::envelope(area.polygon.outer(), area.bounds);
  for (const std::vector<Position>& corners : std::span{region.rings}.subspan(1)) {
    // A hole may be a whole turn away from its polygon, or be at both ends of it.
    for (const double shift : {0, -360, 360}) {
      Ring hole = ring_of(corners, shift);
      if (bg::disjoint(bg::return_envelope<Box>(hole), area.bounds)) continue;
      area.polygon.inners().push_back(std::move(hole));
    }
  }
  return area;
}

class IndexedAreas final : public Areas {
 public:
  explicit IndexedAreas(std::vector<Area> areas) : areas_(std::move(areas)) {
    for (std::size_t i = 0; i < areas_.size(); ++i) {
      index_.insert({areas_[i].bounds, i});
      west_ = std::min(west_, areas_[i].bounds.min_corner().x());
      east_ = std::max(east_, areas_[i].bounds.max_corner().x());
    }
  }

  [[nodiscard]] const std::string* find(double lat, double lon) const override {
    std::size_t first = areas_.size();
    for (const double shift : {0, -360, 360, -720, 720}) {
      const Point point{lon + shift, lat};
      if (point.x() < west_ || point.x() > east_) continue;
      const auto test = [&](const Entry& entry) {
        if (entry.second < first && areas_[entry.second].covers(point)) first = entry.second;
      };
      index_.query(bg::index::intersects(point), boost::make_function_output_iterator(test));
    }
    return first < areas_.size() ? &areas_[first].name : nullptr;
  }

 private:
  using Entry = std::pair<Box, std::size_t>;

  std::vector<Area> areas_;
  bg::index::rtree<Entry, bg::index::quadratic<16>> index_;
  double west_ = 0;
  double east_ = 0;
};

}  // namespace

std::shared_ptr<const Areas> make_areas(const std::string& geojson, const Array& circles,
                                        const std::string& label) {
  if (geojson.empty() && circles.empty()) throw UsageError("give polygons, circles or both");
  if (!circles.empty() && circles.columns() != 3) {
    throw UsageError("circles: each must be [latitude, longitude, radius in metres]");
  }
  std::vector<Region> regions;
  if (!geojson.empty()) regions = read_geojson(geojson, label);
  const std::vector<double>& numbers = circles.numbers();
  regions.reserve(regions.size() + circles.rows());
  for (std::size_t i = 0; i < numbers.size(); i += 3) {
    regions.push_back(Region::circle(label.empty() ? "" : fmt::format("circle {}", (i / 3) + 1),
                                     {numbers[i + 1], numbers[i]}, numbers[i + 2]));
  }
  std::vector<Area> areas(regions.size());
  std::ranges::transform(regions, areas.begin(), area_of);
  return std::make_shared<const IndexedAreas>(std::move(areas));
}

}  // namespace stillwell::detail
