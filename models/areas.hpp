#pragma once

#include <memory>
#include <string>

#include "stillwell/core/params.hpp"

namespace stillwell::detail {

/// Polygons and circles on the Earth, with a spatial index. Threads may share it.
class Areas {
 public:
  virtual ~Areas() = default;

  /// The name of the first area that covers a point, or null. Without a label, names are empty.
  [[nodiscard]] virtual const std::string* find(double lat, double lon) const = 0;
};

/// The arguments are `Geofence`'s parameters. Throws `UsageError` if they are not valid.
std::shared_ptr<const Areas> make_areas(const std::string& geojson, const Array& circles,
                                        const std::string& label);

}  // namespace stillwell::detail
