#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "state/format/changes.hpp"
#include "stillwell/core/catalogue.hpp"

// The entry point for state changes that do not come from rows. stillwell/io/sql.hpp uses it.

namespace stillwell::detail {

/// Computes a commit's changes from the newest snapshot. Nothing else commits while it runs.
using Editor = std::function<std::vector<Changes>(const Snapshot& newest)>;

/// Commits the editor's changes, and returns the commit number, or 0 if there are none. No pipeline
/// may have the store open. `catalogue`, which may be null, supplies the derived values.
std::uint64_t edit_store(Store& store, const Editor& editor, const Catalogue* catalogue = nullptr);

/// Edits the store at a location. If one of this user's jobs is running on the store, the job
/// commits between two batches, waits for the editor, validates the edited states with its own
/// operators, and continues with them.
std::uint64_t edit_store(const std::string& location, const Editor& editor,
                         const Catalogue* catalogue = nullptr);

/// The status of the pipeline that has the store open, in any process of this user on this machine.
/// Null if there is none, and an empty object if it does not answer within a second.
Value status_of_running(const std::string& location);

}  // namespace stillwell::detail
