#pragma once

#include <string>

#include "stillwell/core/value.hpp"

namespace stillwell::detail::http {

/// Formats the `/api/status` object in Prometheus's text format. Unknown values are omitted.
std::string metrics(const Value& status);

}  // namespace stillwell::detail::http
