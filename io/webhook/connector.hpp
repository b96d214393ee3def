#pragma once

#include <memory>

#include "stillwell/io/connector.hpp"

namespace stillwell::detail {

/// The connector for `http://` and `https://` outputs.
std::shared_ptr<const Connector> webhook_connector();

}  // namespace stillwell::detail
