#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <fmt/format.h>

#include "core/data/checksum.hpp"
#include "state/format/escapes.hpp"
#include "state/format/stored_tables.hpp"

namespace stillwell::detail::exports {

inline constexpr std::int64_t kFormat = 1;

/// Returns the suffix of an export line that starts with `text`: its checksum and closing brace.
inline std::string line_ending(std::string_view text) {
  return fmt::format(R"(,"check":"{:016x}"}})", hash_bytes(text));
}

}  // namespace stillwell::detail::exports
