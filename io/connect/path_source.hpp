#pragma once

#include <memory>
#include <string>

#include "io/files/file_source.hpp"

namespace stillwell::detail {

/// A source for a path, for text or for Parquet and Arrow, whichever its files are.
std::unique_ptr<Source> make_path_source(const std::string& path, const SourceOptions& options,
                                         const Outputs& outputs, bool has_rejects);

}  // namespace stillwell::detail
