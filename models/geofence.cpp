#include "stillwell/models/geofence.hpp"

#include <cmath>
#include <utility>

#include "areas.hpp"

namespace stillwell {

const Declaration<Geofence::Params>& Geofence::declaration() {
  static const auto declared =
      Declaration<Params>("geofence", "Whether a fix is in an area, and when it enters or leaves.")
          .param("polygons", &Params::polygons,
                 "GeoJSON of up to 32 MiB. The job keeps a file's content, and not its path.")
          .evolves()
          .param("circles", &Params::circles,
                 "A circle as [latitude, longitude, radius in metres], or a list of them.")
          .evolves()
          .param("label", &Params::label,
                 "The property that names each feature. It adds the output zone: the name of the "
                 "first area that contains the fix. A move between zones both leaves and enters.")
          .input({"lat", "latitude"})
          .input({"lon", "longitude", "lng", "long"})
          .output("inside", "Whether the fix is in any of the areas, or on a boundary.")
          .output("entered", "True if the previous fix was outside. A first fix is not an entry.")
          .output("left", "True if the previous fix was inside, and this one is not.")
          .details(
              "The inputs are latitude and longitude, in degrees, whereas GeoJSON has longitude "
              "first. Its areas are polygons, which may have holes, and points with a radius "
              "property in metres. Other geometries are ignored. An edge is straight in longitude "
              "and latitude, as in Shapely. Areas may cross longitude 180. Circles are measured on "
              "a "
              "sphere, and their zones are named circle 1, circle 2 and so on. A latitude beyond "
              "90 or a longitude beyond 360 is a missing fix. A gps stage before it removes the "
              "noise that flaps at a boundary, and fixes at 0, 0. A fix costs O(corners) for each "
              "polygon whose bounding box it is in. State: 2 bytes, and the zone's name.")
          .example({{"circles", Value::list({0, 0, 100'000})}}, 2)
          .example({{"polygons",
                     R"({"type":"Polygon","coordinates":[[[-1,-1],[2,-1],[0,2],[-1,-1]]]})"}},
                   2);
  return declared;
}

Geofence::Geofence(Params given) : OperatorBase(std::move(given)) {
  try {
    areas_ = detail::make_areas(params().polygons.text(), params().circles, params().label);
  } catch (const UsageError& error) {
    refuse(error.what());
  }
}

Geofence::Output Geofence::update(State& state, Numbers fix) const {
  Output output = missing();
  const bool is_place = std::abs(fix[0]) <= 90 && std::abs(fix[1]) <= 360;
  if (!is_place) return output;

  const std::string* const name = areas_->find(fix[0], fix[1]);
  const bool inside = name != nullptr;
  const std::string_view zone = inside ? *name : std::string_view{};
  const bool was_inside = state.inside.value_or(false);
  const bool moved = state.inside.has_value() && (inside != was_inside || zone != state.zone);
  state.inside = inside;
  state.zone = zone;

  output.inside = inside;
  output.entered = moved && inside;
  output.left = moved && was_inside;
  if (output.zone) output.zone = zone;
  return output;
}

}  // namespace stillwell
