#pragma once

#include <atomic>

#include "state/store/rocks/view.hpp"

// The steps of a fold, in order. Commits may go on meanwhile, but no other fold. What the store
// holds is the same at every moment, crash or not.

namespace stillwell::detail::rocks {

/// Writes a view's unfolded changes to the entries, with its commit as their mark.
/// False, with nothing changed, if it was told to give up.
bool fold(std::unique_ptr<View> view, const std::atomic<bool>& give_up);

/// Deletes the records before a commit, which must all be folded. Those are only history, so a
/// crash before this only leaves them to the next fold.
void delete_records(const Database& database, std::uint64_t first_retained);

/// Frees the space of deleted records. Those that are retained, or that an older view can still
/// see, are copied instead.
void purge_records(const Database& database, std::uint64_t folded);

/// Rewrites the entries as one sorted run, without those that were superseded.
void merge_entries(const Database& database);

}  // namespace stillwell::detail::rocks
