#pragma once

#include <memory>

#include "io/files/part_encoder.hpp"
#include "stillwell/io/files.hpp"

namespace stillwell::detail {

class RowWriter;

/// An encoder for CSV, TSV or JSON Lines. `writer` must outlive it.
std::unique_ptr<PartEncoder> text_encoder(const RowWriter& writer, const Layout& layout);

}  // namespace stillwell::detail
