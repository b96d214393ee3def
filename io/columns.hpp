#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace stillwell::detail {

/// Adds to `columns` those of `more` that it lacks, and returns where each of `more` stands in it.
/// A name that comes twice is two columns.
std::vector<std::size_t> unite(std::vector<std::string>& columns,
                               const std::vector<std::string>& more);

}  // namespace stillwell::detail
