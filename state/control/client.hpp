#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "state/format/changes.hpp"
#include "stillwell/core/catalogue.hpp"

// The way in for changes that come from no row. stillwell/io/sql.hpp is built on it.

namespace stillwell::detail {

/// Makes a commit's changes from the newest commit. Nothing else commits meanwhile.
using Editor = std::function<std::vector<Changes>(const Snapshot& newest)>;

/// Commits what the editor makes, and returns the commit's number, or 0 if it made nothing. No
/// pipeline may have the store. The catalogue, which may be null, gives the derived values.
std::uint64_t edit_store(Store& store, const Editor& editor, const Catalogue* catalogue = nullptr);

/// The same for the store at a location. If a job of this user is running on it, that commits
/// between two batches, waits for the editor, checks the states by its own operators, and goes on
/// with them.
std::uint64_t edit_store(const std::string& location, const Editor& editor,
                         const Catalogue* catalogue = nullptr);

/// The status of the pipeline that has the store open, in any process of this user on this machine.
/// Null if there is none, and an empty object if it does not answer within a second.
Value status_of_running(const std::string& location);

}  // namespace stillwell::detail
