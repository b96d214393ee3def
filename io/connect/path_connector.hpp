#pragma once

#include "stillwell/io/connector.hpp"

namespace stillwell::detail {

/// The connector for paths: files, folders, globs and the standard streams.
std::shared_ptr<const Connector> file_connector();

}  // namespace stillwell::detail
