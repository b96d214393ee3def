#pragma once

#include <string>

#include "stillwell/core/value.hpp"

namespace stillwell::detail::http {

/// What `/api/status` answers, in Prometheus's text format. What is not known is left out.
std::string metrics(const Value& status);

}  // namespace stillwell::detail::http
