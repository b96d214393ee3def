#pragma once

#include <string>
#include <vector>

#include "stillwell/io/export.hpp"
#include "stillwell/state/positions.hpp"

// What becomes of the positions when an export meets a store.

namespace stillwell::detail::exports {

/// Throws `UsageError` if a file's position lacks what is read from it here.
void check_position(const std::string& name, const Value& position);

/// Lets a new part know its input files by their bytes alone, since it may be given copies.
void mark_imported(Positions::Map& positions);

/// Where the sources stand differently, in a line each. A file counts by the bytes that were taken
/// from it, and not by its path.
std::vector<std::string> source_differences(const Positions::Map& store,
                                            const Positions::Map& file);

/// The store's positions with the file's sinks, and the sources that `choice` says. `Check` counts
/// as `Both`. Throws `UsageError` where rows would be lost or repeated.
Positions::Map join_positions(Positions::Map store, const Positions::Map& file,
                              SourcePositions choice, std::vector<std::string>& warnings);

}  // namespace stillwell::detail::exports
