#pragma once

#include "stillwell/io/connector.hpp"

namespace stillwell::detail {

/// The connector for paths: files, folders, globs and the standard streams. `positions` are the
/// store's, if known, and decide a format that the files leave open.
std::shared_ptr<const Connector> file_connector(Positions positions = {});

/// Whether the output at a path is a folder of parts, or a Parquet or Arrow file.
bool is_written_in_parts(const std::string& location, std::optional<Format> format);

}  // namespace stillwell::detail
