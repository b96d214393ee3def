#include "state/rocks/fold.hpp"

#include <algorithm>
#include <system_error>

#include <rocksdb/sst_file_writer.h>

#include "stillwell/core/checksum.hpp"

namespace stillwell::rocks {
namespace {

std::filesystem::path scratch_path(const Database& database) { return database.folder() / "FOLD"; }

/// After a crash the name may be a second link to a live table, which must not be written through.
void remove_scratch(const Database& database) {
  std::error_code error;
  std::filesystem::remove(scratch_path(database), error);
  if (error) database.fail("cannot remove the file FOLD: " + error.message());
}

/// Writes the changed entries and the new mark as one sorted table file. That costs a fraction of
/// writing them through the log and the memtable.
void write_table(const View& view) {
  const Database& database = view.database();
  rocksdb::SstFileWriter table{rocksdb::EnvOptions{}, database.db().GetOptions(database.entries()),
                               database.entries()};
  database.check(table.Open(scratch_path(database)));
  std::string sealed;
  const auto put = [&](std::string_view key, std::string_view value) {
    database.check(table.Put(key, sealed.assign(value).append(checksum(key, value))));
  };

  put(kFoldedKey, header_key(view.commit()));
  std::string key;
  for (const auto& [bucket, commits] : view.unfolded()) {
    Overlay overlay = view.overlay(bucket);
    std::ranges::sort(overlay.changes, {}, &Change::key);
    const std::string prefix = entry_prefix(bucket);
    for (const Change& change : overlay.changes) {
      key.assign(prefix).append(change.key);
      if (change.value) {
        put(key, *change.value);
      } else {
        database.check(table.Delete(key));
      }
    }
  }
  database.check(table.Finish());
}

}  // namespace

void fold(std::unique_ptr<View> view) {
  const Database& database = view->database();
  rocksdb::DB& db = database.db();
  remove_scratch(database);
  write_table(*view);
  const std::string end = header_key(view->commit() + 1);
  view.reset();  // Its snapshot would keep the records alive.

  // The one atomic step: the entries and their mark appear together.
  rocksdb::IngestExternalFileOptions ingest;
  ingest.move_files = true;
  ingest.write_global_seqno = false;
  database.check(db.IngestExternalFile(database.entries(), {scratch_path(database)}, ingest));
  remove_scratch(database);

  // Nothing reads records at or below the mark, so a crash here only leaves them to the next fold.
  database.check(db.DeleteRange({}, database.log(), header_key(0), end));
  rocksdb::CompactRangeOptions compact;
  compact.exclusive_manual_compaction = false;
  const rocksdb::Slice last{end};
  database.check(db.CompactRange(compact, database.log(), nullptr, &last));

  // RocksDB merges the entries' files by itself, unless each run ends before it gets to them.
  constexpr std::uint64_t kMostUnmerged = 12;
  std::string unmerged;
  db.GetProperty(database.entries(), "rocksdb.num-files-at-level0", &unmerged);
  if (std::stoull(unmerged) > kMostUnmerged) {
    database.check(db.CompactRange(compact, database.entries(), nullptr, nullptr));
  }
}

}  // namespace stillwell::rocks
