#pragma once

#include "stillwell/io/connector.hpp"

namespace stillwell::detail {

/// The connector for paths: files, folders, globs and the standard streams. `positions` are the
/// store's, if known, and decide a format that the files leave open.
std::shared_ptr<const Connector> file_connector(Positions positions = {});

/// Whether a run without a store implies `SinkOptions::overwrite` for an output. It does not for
/// one in parts, whose sink tells an earlier such run's files from an archive.
bool is_overwritten_without_store(const std::string& location, std::optional<Format> format = {});

}  // namespace stillwell::detail
