#pragma once

#include <atomic>

#include "state/store/rocks/view.hpp"

// The steps of a fold (a compaction of the commit log), in order. Commits may run concurrently, but
// other folds may not. No step changes the store's logical contents, even after a crash.

namespace stillwell::detail::rocks {

/// Writes the view's unfolded changes to `entries`, and records the view's commit as folded.
/// Returns false, with nothing changed, if `cancelled` is set.
bool fold(std::unique_ptr<View> view, const std::atomic<bool>& cancelled);

/// Deletes the records before `first_retained`, which must all be folded. They are only history, so
/// after a crash the next fold deletes them.
void delete_records(const Database& database, std::uint64_t first_retained);

/// Reclaims the space of deleted records. Records that are retained, or visible to an older view,
/// are copied instead.
void purge_records(const Database& database, std::uint64_t folded);

/// Compacts `entries` into one sorted run, dropping superseded values.
void merge_entries(const Database& database);

}  // namespace stillwell::detail::rocks
