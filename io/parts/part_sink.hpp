#pragma once

#include <memory>

#include "io/parts/location.hpp"

namespace stillwell::detail {

/// A sink for a folder of parts in any format or, unless `is_folder`, for one Parquet or Arrow
/// file. Readers see a part only once it is complete and committed.
std::unique_ptr<Sink> make_part_sink(const PartSettings& settings, bool is_folder, Format format,
                                     const SinkOptions& options);

}  // namespace stillwell::detail
