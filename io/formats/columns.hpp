#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace stillwell::detail {

/// Adds to `columns` those of `more` that it lacks, and returns where each of `more` stands in it.
/// A name that comes twice is two columns.
std::vector<std::size_t> unite(std::vector<std::string>& columns,
                               const std::vector<std::string>& more);

/// A name without what people vary: case, spaces around it, and what stands between its words.
std::string plain_name(std::string_view name);

/// Gives each wanted name that is absent to the one column, if any, that has it in another form.
void respell(std::vector<std::string>& columns, const std::vector<std::string>& wanted);

}  // namespace stillwell::detail
