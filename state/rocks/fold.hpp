#pragma once

#include <atomic>

#include "state/rocks/view.hpp"

// The steps of a fold, in order. Commits may go on meanwhile, but no other fold. What the store
// holds is the same at every moment, crash or not.

namespace stillwell::rocks {

/// Writes a view's unfolded changes to the entries, with its commit as their mark.
/// False, with nothing changed, if it was told to give up.
bool fold(std::unique_ptr<View> view, const std::atomic<bool>& give_up);

/// Deletes the records up to a commit. Nothing reads those at or below the mark, so a crash before
/// this only leaves them to the next fold.
void delete_records(const Database& database, std::uint64_t folded);

/// Frees the space of deleted records. Those that an older view can still see are copied instead.
void purge_records(const Database& database, std::uint64_t folded);

/// Rewrites the entries as one sorted run, without those that were superseded.
void merge_entries(const Database& database);

}  // namespace stillwell::rocks
