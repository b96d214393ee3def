#pragma once

#include <memory>
#include <string>

#include "io/files/file_source.hpp"

namespace stillwell::detail {

/// A source for a path, for text or for Parquet and Arrow, whichever its files are. If it has
/// both kinds, `positions` must show which the job has read before.
std::unique_ptr<Source> make_path_source(const std::string& path, const SourceOptions& options,
                                         const Outputs& outputs, bool has_rejects,
                                         const Positions& positions);

}  // namespace stillwell::detail
