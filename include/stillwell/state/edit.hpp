#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "stillwell/core/catalogue.hpp"
#include "stillwell/state/store.hpp"

// The way in for changes that come from no row. stillwell/io/sql.hpp is built on it.

namespace stillwell {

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

}  // namespace stillwell
