#pragma once

#include <map>
#include <memory>
#include <string>

#include "stillwell/io/connector.hpp"

namespace stillwell::detail {

using Connectors = std::map<std::string, std::shared_ptr<const Connector>, std::less<>>;

/// By URL scheme, which is empty for paths. A connector that the build has left out says so.
Connectors built_in_connectors();

}  // namespace stillwell::detail
