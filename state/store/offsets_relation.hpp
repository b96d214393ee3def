#pragma once

#include <memory>
#include <string_view>

#include "state/store/relation.hpp"

namespace stillwell::detail {

/// Members of an input file's position that request a seek to a byte offset or past a number of
/// rows. Only the file's reader can perform the seek.
inline constexpr std::string_view kMoveToByte = "move_to_byte";
inline constexpr std::string_view kMoveToRow = "move_to_row";

/// The `_offsets` table: keys `kind` and `name`; `position`, `rows`, `value`; and derived `path`.
std::unique_ptr<Relation> offsets_relation();

}  // namespace stillwell::detail
