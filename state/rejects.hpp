#pragma once

#include <cstdint>
#include <string_view>

#include "stillwell/state/sink.hpp"

namespace stillwell::detail {

/// The columns of the rejects: source, line, column, value, reason and row.
const Layout& rejects_layout();

void write_reject(Sink& rejects, std::string_view source, std::int64_t line, const Problem& problem,
                  std::string_view row);

}  // namespace stillwell::detail
