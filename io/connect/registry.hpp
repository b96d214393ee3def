#pragma once

#include <string_view>

#include "stillwell/io/connector.hpp"

namespace stillwell::detail {

/// Whether a location is a URL rather than a path.
bool has_scheme(std::string_view location);

/// The connector for a URL's scheme, the file connector for a path, or null for an unknown scheme.
const Connector* find_connector(std::string_view location);
/// Like `find_connector`, but throws `UsageError` for an unknown scheme.
const Connector& connector_for(std::string_view location);

}  // namespace stillwell::detail
