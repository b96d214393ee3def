#include "areas.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <sstream>
#include <utility>
#include <vector>

#define BOOST_ALLOW_DEPRECATED_HEADERS
#define BOOST_BIND_GLOBAL_PLACEHOLDERS
#include <boost/geometry.hpp>
#include <boost/iterator/function_output_iterator.hpp>
#include <boost/property_tree/json_parser.hpp>
#include <fmt/format.h>

#include "stillwell/core/error.hpp"
#include "stillwell/core/missing.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail {
namespace {

namespace bg = boost::geometry;
using Json = boost::property_tree::ptree;
/// Longitude, then latitude.
using Point = bg::model::d2::point_xy<double>;
using Box = bg::model::box<Point>;
using Polygon = bg::model::polygon<Point>;
using Ring = Polygon::ring_type;
using SpherePoint = bg::model::point<double, 2, bg::cs::spherical_equatorial<bg::degree>>;

constexpr double kEarthRadius = 6'371'008.8;
constexpr double kDegree = std::numbers::pi / 180;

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

Point checked_point(double lon, double lat) {
  if (std::abs(lat) <= 90 && std::abs(lon) <= 360) return {lon, lat};
  throw UsageError(fmt::format(
      "latitude {} and longitude {} are not a place in degrees. GeoJSON has longitude first, and "
      "circles have latitude first",
      lat, lon));
}

Area circle(const Point& centre, double radius, const std::string& name) {
  if (is_missing(radius) || radius <= 0) throw UsageError("a radius must be a positive number");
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

const Json& member(const Json& object, const std::string& name) {
  static const Json absent;
  const auto found = object.find(name);
  return found == object.not_found() ? absent : found->second;
}

Point read_position(const Json& position) {
  if (position.size() >= 2) {
    const double lon = parse_number(position.front().second.data()).value_or(kMissing);
    const double lat = parse_number(std::next(position.begin())->second.data()).value_or(kMissing);
    if (!is_missing(lon) && !is_missing(lat)) return checked_point(lon, lat);
  }
  throw UsageError("a position must be [longitude, latitude]; check how coordinates is nested");
}

/// Adds whole turns to the longitudes, so that each edge goes the short way.
Ring unwrapped(const Ring& given, bool keeps_full_turns) {
  Ring ring = given;
  double shift = 0;
  for (std::size_t i = 1; i < ring.size(); ++i) {
    const double step = given[i].x() - given[i - 1].x();
    if (std::abs(step) > 180 && !(keeps_full_turns && std::abs(step) == 360)) {
      shift -= 360 * std::round(step / 360);
    }
    ring[i].x(given[i].x() + shift);
  }
  return ring;
}

Ring read_ring(const Json& positions) {
  Ring given;
  given.reserve(positions.size() + 1);
  for (const auto& position : positions) given.push_back(read_position(position.second));
  if (!given.empty() && !bg::equals(given.front(), given.back())) given.push_back(given.front());
  if (given.size() < 4) throw UsageError("a polygon's ring needs at least three corners");
  // An edge from -180 to 180 spans the map, unless the ring closes only if that edge is a point.
  for (const bool keeps_full_turns : {true, false}) {
    Ring ring = unwrapped(given, keeps_full_turns);
    if (std::abs(ring.back().x() - ring.front().x()) < 180) return ring;
  }
  throw UsageError(
      "a ring goes around a pole. Close it along latitude 90 or -90, or add corners to its edges "
      "that span over 180 degrees");
}

Area read_polygon(const Json& rings, const std::string& name) {
  if (rings.empty()) throw UsageError("a polygon has no coordinates");
  Area area{name};
  area.polygon.outer() = read_ring(rings.front().second);
  bg::envelope(area.polygon.outer(), area.bounds);
  const auto middle = [](const Box& box) { return bg::return_centroid<Point>(box).x(); };
  for (auto it = std::next(rings.begin()); it != rings.end(); ++it) {
    Ring& hole = area.polygon.inners().emplace_back(read_ring(it->second));
    const double apart = middle(area.bounds) - middle(bg::return_envelope<Box>(hole));
    for (Point& point : hole) point.x(point.x() + (360 * std::round(apart / 360)));
  }
  return area;
}

/// Appends the areas of any GeoJSON object. `properties` are those of the enclosing feature.
void read_areas(const Json& object, const Json& properties, const std::string& label,
                std::vector<Area>& areas) {
  const auto name = [&] {
    if (label.empty()) return label;
    const std::string& text = member(properties, label).data();
    if (!text.empty() && text != "null") return text;
    throw UsageError(fmt::format("area {} has no property {}", areas.size() + 1, quote(label)));
  };
  const std::string& type = member(object, "type").data();
  const Json& coordinates = member(object, "coordinates");
  if (type == "FeatureCollection" || type == "GeometryCollection") {
    for (const auto& part : member(object, type[0] == 'F' ? "features" : "geometries")) {
      read_areas(part.second, properties, label, areas);
    }
  } else if (type == "Feature") {
    const Json& geometry = member(object, "geometry");
    if (!geometry.empty()) read_areas(geometry, member(object, "properties"), label, areas);
  } else if (type == "Polygon") {
    areas.push_back(read_polygon(coordinates, name()));
  } else if (type == "MultiPolygon") {
    for (const auto& rings : coordinates) areas.push_back(read_polygon(rings.second, name()));
  } else if (type == "Point") {
    const std::string& radius = member(properties, "radius").data();
    if (is_missing_marker(radius)) return;
    areas.push_back(circle(read_position(coordinates), parse_number(radius).value_or(0), name()));
  } else if (type != "MultiPoint" && type != "LineString" && type != "MultiLineString") {
    throw UsageError("expected a GeoJSON type such as Polygon or Feature, found " + quote(type));
  }
}

/// The parser is recursive, so the depth must be limited first.
void check_depth(std::string_view text) {
  constexpr int kDeepest = 64;
  int depth = 0;
  bool is_quoted = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '\\') ++i;
    if (c == '"') is_quoted = !is_quoted;
    if (is_quoted) continue;
    if (c == ']' || c == '}') --depth;
    if ((c == '[' || c == '{') && ++depth > kDeepest) throw UsageError("it is nested too deeply");
  }
}

std::vector<Area> read_geojson(const std::string& text, const std::string& label) {
  std::vector<Area> areas;
  try {
    check_depth(text);
    std::istringstream stream{text};
    Json root;
    boost::property_tree::read_json(stream, root);
    read_areas(root, {}, label, areas);
  } catch (const boost::property_tree::json_parser_error& error) {
    throw UsageError(
        fmt::format("polygons: invalid JSON on line {}: {}", error.line(), error.message()));
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("polygons: {}", error.what()));
  }
  if (areas.empty()) throw UsageError("polygons: it has no polygon, and no point with a radius");
  return areas;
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
  std::vector<Area> areas = geojson.empty() ? std::vector<Area>{} : read_geojson(geojson, label);
  const std::vector<double>& numbers = circles.numbers();
  areas.reserve(areas.size() + circles.rows());
  for (std::size_t i = 0; i < numbers.size(); i += 3) {
    areas.push_back(circle(checked_point(numbers[i + 1], numbers[i]), numbers[i + 2],
                           label.empty() ? "" : fmt::format("circle {}", (i / 3) + 1)));
  }
  return std::make_shared<const IndexedAreas>(std::move(areas));
}

}  // namespace stillwell::detail
