#pragma once

#include <string>
#include <vector>

#include "stillwell/io/export.hpp"
#include "stillwell/state/positions.hpp"

namespace stillwell::detail::exports {

/// Throws `UsageError` if a file position lacks a field that the import needs.
void check_position(const std::string& name, const Value& position);

/// Lets a new part of a split job recognise input files by contents alone, as it may get copies.
void mark_imported(Positions::Map& positions);

/// Returns a line for each differing source position. Files compare by consumed bytes, not path.
std::vector<std::string> source_differences(const Positions::Map& store,
                                            const Positions::Map& file);

/// Merges the store's positions with the file's sink positions and the source positions selected by
/// `choice` (`Check` acts as `Both`). Throws `UsageError` if rows would be lost or repeated.
Positions::Map join_positions(Positions::Map store, const Positions::Map& file,
                              SourcePositions choice, std::vector<std::string>& warnings);

}  // namespace stillwell::detail::exports
