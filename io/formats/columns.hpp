#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace stillwell::detail {

/// Appends to `columns` the names in `more` that it lacks, and returns the index in `columns` of
/// each name in `more`. A repeated name counts as two columns.
std::vector<std::size_t> union_columns(std::vector<std::string>& columns,
                                       const std::vector<std::string>& more);

/// Normalises a name for loose matching: lower case, without whitespace, `_` or `-`.
std::string normalised_name(std::string_view name);

/// For each absent `wanted` name, renames the column that matches it loosely, if exactly one does.
void match_column_names(std::vector<std::string>& columns, const std::vector<std::string>& wanted);

}  // namespace stillwell::detail
