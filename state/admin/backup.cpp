#include <cerrno>
#include <cstdlib>
#include <filesystem>

#include <fmt/format.h>

#include "core/os/file.hpp"
#include "state/format/stored_tables.hpp"
#include "state/store/location.hpp"
#include "stillwell/state/reader.hpp"

namespace stillwell {
namespace {

namespace fs = std::filesystem;

void copy_store(const Snapshot& from, const Value& job, const std::string& folder) {
  constexpr std::size_t kCommitBytes = std::size_t{32} << 20;
  const std::shared_ptr<Store> store = open_store(folder);
  std::vector<detail::Changes> pending;
  std::size_t size = 0;
  const auto copy = [&](detail::Bucket bucket) {
    detail::Changes changes{bucket};
    from.scan(bucket, [&](std::string_view key, std::string_view bytes) {
      if (bucket != detail::kPositionsBucket || !detail::is_output_position(key)) {
        changes.put(key, bytes);
        return;
      }
      // The running job keeps writing this file. A restored job must not claim those rows.
      Value position = detail::decode_value(bytes);
      position.set("finished", true);
      changes.put(key, detail::encode_value(position));
    });
    size += changes.bytes().size();
    if (!changes.bytes().empty()) pending.push_back(std::move(changes));
    if (size < kCommitBytes) return;
    store->commit(std::exchange(pending, {}));
    size = 0;
  };
  for (const detail::StoredTable& part : detail::stored_tables(job)) {
    for (std::uint32_t shard = 0; shard < kShards; ++shard) copy({part.table, shard});
  }
  for (const detail::Bucket bucket :
       {detail::kPositionsBucket, detail::kUnsentBucket, detail::kRowSchemasBucket,
        detail::kOutboxBucket, detail::kIdsBucket, detail::kMetaBucket}) {
    copy(bucket);
  }
  if (size > 0) store->commit(std::exchange(pending, {}));
  store->finish();
}

}  // namespace

void StateReader::backup(const std::string& folder) const try {
  if (folder.empty() || detail::is_url(folder)) {
    throw UsageError("a backup goes to a folder. To fill another kind of store, export and import");
  }
  fs::path target = fs::weakly_canonical(fs::absolute(folder));
  if (!target.has_filename()) target = target.parent_path();
  if (fs::exists(target) && !(fs::is_directory(target) && fs::is_empty(target))) {
    throw UsageError(folder + " exists. A backup needs a new or empty folder");
  }
  fs::create_directories(target.parent_path());
  std::string partial = target.string() + ".partial-XXXXXX";
  if (::mkdtemp(partial.data()) == nullptr) {
    throw fs::filesystem_error{"", {errno, std::generic_category()}};
  }
  try {
    copy_store(*snapshot_, job_, partial);
    fs::rename(partial, target);
    detail::File::sync_name(target);
  } catch (...) {
    std::error_code ignored;
    fs::remove_all(partial, ignored);
    throw;
  }
} catch (const fs::filesystem_error& error) {
  throw IoError(fmt::format("cannot make {}: {}", folder, error.code().message()),
                error.code().value());
}

}  // namespace stillwell
