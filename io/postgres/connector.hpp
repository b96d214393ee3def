#pragma once

#include <memory>

#include "stillwell/io/connector.hpp"

namespace stillwell::detail::postgres {

/// The connector for outputs of the form `postgresql://...?table=NAME`.
std::shared_ptr<const Connector> connector();

}  // namespace stillwell::detail::postgres
