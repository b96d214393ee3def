#pragma once

#include "stillwell/io/files.hpp"

namespace stillwell::detail {

/// A sink for a file or a standard stream. `kind` is `output` or `rejects`.
std::unique_ptr<Sink> make_file_sink(const std::string& path, const SinkOptions& options,
                                     std::string_view kind);

}  // namespace stillwell::detail
