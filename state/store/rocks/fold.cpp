#include "state/store/rocks/fold.hpp"

#include <algorithm>

#include "state/store/rocks/table_file.hpp"

namespace stillwell::detail::rocks {
namespace {

void compact(const Database& database, rocksdb::ColumnFamilyHandle* family,
             const rocksdb::Slice* last) {
  rocksdb::CompactRangeOptions options;
  options.exclusive_manual_compaction = false;
  // Small files of retained records would otherwise only be moved, and pile up.
  if (last != nullptr) {
    options.bottommost_level_compaction = rocksdb::BottommostLevelCompaction::kForceOptimized;
  }
  database.check(database.db().CompactRange(options, family, nullptr, last));
}

}  // namespace

bool fold(std::unique_ptr<View> view, const std::atomic<bool>& cancelled) {
  const Database& database = view->database();
  TableFile table{database, database.entries()};
  table.put(kFoldedKey, header_key(view->commit()));
  std::string key;
  for (const Bucket bucket : view->log().buckets()) {
    if (cancelled) return false;
    Overlay overlay = view->overlay(bucket);
    std::ranges::sort(overlay.changes, {}, &Change::key);
    const std::string prefix = entry_prefix(bucket);
    for (const Change& change : overlay.changes) {
      key.assign(prefix).append(change.key);
      if (change.value) {
        table.put(key, *change.value);
      } else {
        table.erase(key);
      }
    }
  }
  // Release the view first, or a compaction triggered by this file would keep the old entries.
  view.reset();
  table.ingest();
  return true;
}

void delete_records(const Database& database, std::uint64_t first_retained) {
  database.check(
      database.db().DeleteRange({}, database.log(), header_key(0), header_key(first_retained)));
}

void purge_records(const Database& database, std::uint64_t folded) {
  const std::string end = header_key(folded + 1);
  const rocksdb::Slice last{end};
  compact(database, database.log(), &last);
}

void merge_entries(const Database& database) { compact(database, database.entries(), nullptr); }

}  // namespace stillwell::detail::rocks
