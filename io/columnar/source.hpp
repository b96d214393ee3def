#pragma once

#include <memory>
#include <string>

#include "io/files/file_source.hpp"

namespace stillwell::detail {

/// The name of the position with the columns of a folder or glob that was read as Parquet or Arrow.
std::string columnar_columns_name(const std::string& input);

/// A source for Parquet and Arrow IPC files. `format` is the first file's. With `has_rejects`, all
/// columns are read, because a rejected row is written whole.
std::unique_ptr<Source> make_columnar_source(const std::string& path, Format format,
                                             const SourceOptions& options, const Outputs& outputs,
                                             bool has_rejects);

}  // namespace stillwell::detail
