#pragma once

#include <memory>
#include <string_view>

#include "state/store/relation.hpp"

namespace stillwell::detail {

/// Members of an input file's position that ask for it to be moved: to a byte, or to after so many
/// rows. Only a reader of the file can do that.
inline constexpr std::string_view kMoveToByte = "move_to_byte";
inline constexpr std::string_view kMoveToRow = "move_to_row";

/// The positions: `kind` and `name`, then `position`, `rows`, `value` and the derived `path`.
std::unique_ptr<Relation> offsets_relation();

}  // namespace stillwell::detail
