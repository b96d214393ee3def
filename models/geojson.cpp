#include "geojson.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/format.h>
#include <simdjson.h>

#include "stillwell/core/error.hpp"
#include "stillwell/core/missing.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail {
namespace {

using Json = simdjson::dom::element;
/// A member of an object, which may be absent.
using JsonMember = simdjson::simdjson_result<Json>;
using Corners = std::vector<Position>;

Position checked(Position place) {
  if (std::abs(place.lat) <= 90 && std::abs(place.lon) <= 360) return place;
  throw UsageError(fmt::format(
      "latitude {} and longitude {} are not a place in degrees. GeoJSON has longitude first, and "
      "circles have latitude first",
      place.lat, place.lon));
}

/// A text, or another value's JSON. Empty if the member is absent or null.
std::string text_of_member(const JsonMember& member) {
  if (member.error() != simdjson::SUCCESS || member.is_null()) return {};
  const Json value = member.value_unsafe();
  return value.is_string() ? value.get_c_str().value() : simdjson::minify(value);
}

simdjson::dom::array list_in(const JsonMember& member) {
  if (!member.is_array()) throw UsageError("expected a list; check how coordinates is nested");
  return member.get_array().value();
}

Position read_position(const JsonMember& position) {
  const auto number = [&](std::size_t i) {
    const JsonMember item = position.at(i);
    if (item.is_number()) return item.get_double().value();
    return parse_number(text_of_member(item)).value_or(kMissing);
  };
  const Position place{number(0), number(1)};
  if (!is_missing(place.lon) && !is_missing(place.lat)) return checked(place);
  throw UsageError("a position must be [longitude, latitude]; check how coordinates is nested");
}

bool is_on_antimeridian(Position place) { return std::abs(std::abs(place.lon) - 180) < 1e-9; }

/// Adds whole turns to the longitudes, so that each edge of over 270 degrees goes the short way. An
/// edge from one side of the map to the other does so only if `may_step_across`, and if neither of
/// its neighbours runs along a side.
Corners unwrapped(const Corners& given, bool may_step_across) {
  const std::size_t edges = given.size() - 1;
  const auto is_at_side = [&](std::size_t i) { return is_on_antimeridian(given[i % edges]); };
  Corners ring = given;
  double shift = 0;
  for (std::size_t i = 1; i <= edges; ++i) {
    const bool spans_map = is_at_side(i - 1) && is_at_side(i) &&
                           (!may_step_across || is_at_side(i + edges - 2) || is_at_side(i + 1));
    const double step = given[i].lon - given[i - 1].lon;
    if (std::abs(step) > 270 && !spans_map) shift -= std::copysign(360, step);
    ring[i].lon += shift;
  }
  return ring;
}

Corners read_ring(const JsonMember& positions) {
  Corners given;
  for (const Json position : list_in(positions)) given.push_back(read_position(Json{position}));
  if (!given.empty() && given.front() != given.back()) given.push_back(given.front());
  if (given.size() < 4) throw UsageError("a polygon's ring needs at least three corners");
  const auto is_past_180 = [](Position it) { return std::abs(it.lon) > 180 + 1e-9; };
  if (std::ranges::any_of(given, is_past_180)) return given;
  for (const bool may_step_across : {true, false}) {
    Corners ring = unwrapped(given, may_step_across);
    if (ring.back() == ring.front()) return ring;
  }
  throw UsageError(
      "a ring goes around a pole. Close it along latitude 90 or -90, or add corners to its edges "
      "that span over 270 degrees");
}

class RegionReader {
 public:
  explicit RegionReader(std::string label) : label_(std::move(label)) {}

  /// Reads any GeoJSON object, or a list of them. `feature` is the one that encloses it, if any.
  void read(const JsonMember& object, const JsonMember& feature) {
    if (object.is_array()) {
      for (const Json item : list_in(object)) read(Json{item}, feature);
      return;
    }
    const std::string type = text_of_member(object["type"]);
    const JsonMember coordinates = object["coordinates"];
    if (type == "FeatureCollection") {
      read(object["features"], feature);
    } else if (type == "GeometryCollection") {
      read(object["geometries"], feature);
    } else if (type == "Feature") {
      read_feature(object);
    } else if (type == "Polygon") {
      read_polygon(coordinates, feature);
    } else if (type == "MultiPolygon") {
      for (const Json rings : list_in(coordinates)) read_polygon(Json{rings}, feature);
    } else if (type == "Point") {
      const std::string radius = text_of_member(feature["properties"]["radius"]);
      if (is_missing_marker(radius)) return;
      regions.push_back(Region::circle(name_of(feature), read_position(coordinates),
                                       parse_number(radius).value_or(0)));
    } else if (type != "MultiPoint" && type != "LineString" && type != "MultiLineString") {
      throw UsageError(
          "expected a GeoJSON object whose type is Polygon, Feature or the like, found " +
          quote(text_of_member(object)));
    }
  }

  std::vector<Region> regions;

 private:
  void read_feature(const JsonMember& feature) {
    const std::size_t number = ++features_;
    try {
      if (feature["geometry"].is_object()) read(feature["geometry"], feature);
    } catch (const UsageError& error) {
      throw UsageError(fmt::format("feature {}: {}", number, error.what()));
    }
  }

  void read_polygon(const JsonMember& rings, const JsonMember& feature) {
    std::vector<Corners> found;
    for (const Json ring : list_in(rings)) found.push_back(read_ring(Json{ring}));
    if (!found.empty()) regions.push_back({name_of(feature), std::move(found)});
  }

  [[nodiscard]] std::string name_of(const JsonMember& feature) const {
    if (label_.empty()) return {};
    std::string name = text_of_member(feature["properties"][label_]);
    if (name.empty() && label_ == "id") name = text_of_member(feature["id"]);
    if (name.empty()) throw UsageError("an area has no property " + quote(label_));
    return name;
  }

  std::string label_;
  std::size_t features_ = 0;
};

}  // namespace

Region Region::circle(std::string name, Position centre, double radius) {
  if (is_missing(radius) || radius <= 0) throw UsageError("a radius must be a positive number");
  return {.name = std::move(name), .centre = checked(centre), .radius = radius};
}

std::vector<Region> read_geojson(const std::string& text, const std::string& label) try {
  simdjson::dom::parser parser;
  const JsonMember root = parser.parse(text);
  if (root.error() != simdjson::SUCCESS) {
    throw UsageError(fmt::format("invalid JSON: {}", simdjson::error_message(root.error())));
  }
  RegionReader reader{label};
  reader.read(root, simdjson::NO_SUCH_FIELD);
  if (reader.regions.empty()) throw UsageError("it has no polygon, and no point with a radius");
  return std::move(reader.regions);
} catch (const UsageError& error) {
  throw UsageError(fmt::format("polygons: {}", error.what()));
}

}  // namespace stillwell::detail
