#include "state/store/rocks/view.hpp"

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>

#include <fmt/format.h>

#include "core/data/checksum.hpp"
#include "state/format/packed_commit.hpp"
#include "stillwell/core/text.hpp"
#include "stillwell/state/shards.hpp"

namespace stillwell::detail::rocks {
namespace {

constexpr std::size_t kMultiGetBatch = 32;

/// Verifies and strips a value's checksum. `what()` names the value in an error message.
template <class What>
std::string_view verify(const Database& database, std::string_view key, std::string_view sealed,
                        const What& what) {
  try {
    return verified(key, sealed);
  } catch (const StoreError& error) {
    database.fail(fmt::format("{}: {}", what(), error.what()));
  }
}

/// Reads a value into `buffer` and verifies it. Returns nullopt if the key is absent.
template <class What>
std::optional<std::string_view> read(const Database& database, const rocksdb::ReadOptions& options,
                                     rocksdb::ColumnFamilyHandle* family, std::string_view key,
                                     rocksdb::PinnableSlice& buffer, const What& what) {
  buffer.Reset();
  const rocksdb::Status status = database.db().Get(options, family, key, &buffer);
  if (status.IsNotFound()) return std::nullopt;
  database.check(status);
  return verify(database, key, view(buffer), what);
}

/// The smallest key greater than every key that starts with `prefix`. Empty if there is none.
std::string successor(std::string prefix) {
  while (prefix.ends_with('\xff')) prefix.pop_back();
  if (!prefix.empty()) prefix.back() = static_cast<char>(prefix.back() + 1);
  return prefix;
}

std::string describe_entry(Bucket bucket, std::string_view key) {
  return fmt::format("the entry of key {} in table {}", quote(key), bucket.table);
}

}  // namespace

std::shared_ptr<Log> read_log(const Database& database, std::uint64_t at_least) {
  const rocksdb::ReadOptions options;
  rocksdb::PinnableSlice buffer;
  const auto folded = read(database, options, database.entries(), kFoldedKey, buffer,
                           [] { return "the fold's mark"; });
  auto log = std::make_shared<Log>(folded ? commit_of(*folded) : 0);
  const auto next_key = [&] { return header_key(log->newest() + 1); };
  const auto next = [&] { return fmt::format("the header of commit {}", log->newest() + 1); };
  while (const auto bytes = read(database, options, database.log(), next_key(), buffer, next)) {
    log->append(Header::decode(*bytes));
  }

  const std::unique_ptr<rocksdb::Iterator> later{
      database.db().NewIterator(options, database.log())};
  later->Seek(next_key());
  database.check(later->status());
  if (later->Valid()) database.fail(next() + " is missing");
  if (log->newest() < at_least) {
    database.fail(
        fmt::format("it has lost commits: expected commit {}, found only {}. One of its "
                    "files was cut, deleted or replaced by an older one",
                    at_least, log->newest()));
  }
  return log;
}

View::View(std::shared_ptr<const Database> database, std::shared_ptr<Log> log)
    : database_(std::move(database)), log_(std::move(log)), commit_(log_->newest()) {
  rocksdb::DB& db = database_->db();
  if (!database_->is_reader()) {
    snapshot_ = {db.GetSnapshot(), [&db](const auto* taken) { db.ReleaseSnapshot(taken); }};
  }
  options_.snapshot = snapshot_.get();
}

std::string_view View::read_record(Bucket bucket, RecordId id,
                                   rocksdb::PinnableSlice& buffer) const {
  const auto what = [&] {
    return fmt::format("the record of commit {} for table {}, shard {}", id.commit, bucket.table,
                       bucket.shard);
  };
  const auto record =
      read(*database_, options_, database_->log(), record_key(bucket, id), buffer, what);
  if (!record) database_->fail(what() + " is missing");
  return *record;
}

std::optional<Header> View::read_header(std::uint64_t commit) const {
  rocksdb::PinnableSlice buffer;
  const auto bytes = read(*database_, options_, database_->log(), header_key(commit), buffer,
                          [&] { return fmt::format("the header of commit {}", commit); });
  return bytes ? std::optional{Header::decode(*bytes)} : std::nullopt;
}

std::vector<Version> View::history(const EntryKey& wanted) const {
  std::vector<Version> found;
  rocksdb::PinnableSlice buffer;
  for (std::uint64_t commit = commit_; const auto header = read_header(commit); --commit) {
    const auto entry =
        std::ranges::find(header->buckets, wanted.bucket, &Header::BucketRecords::bucket);
    for (std::uint32_t part = 0; entry != header->buckets.end() && part < entry->records; ++part) {
      const std::string_view record = read_record(wanted.bucket, {commit, part}, buffer);
      if (find_in_changes(record, wanted.key, {commit, header->time}, found)) break;
    }
  }
  std::ranges::reverse(found);
  return found;
}

std::uint64_t View::first_retained(const Retention& retention) const {
  Time newest = kNoTime;
  std::uint64_t total = 0;
  std::uint64_t commit = commit_;
  for (; const auto header = read_header(commit); --commit) {
    newest = std::max(newest, header->time);
    total += header->bytes + (kRecordOverhead * header->buckets.size());
    if (!retention.keeps(newest - header->time, commit_ - commit, total)) break;
  }
  return commit + 1;
}

Overlay View::overlay(Bucket bucket) const {
  Overlay overlay;
  const BucketLog* const bucket_log = log_->bucket_log(bucket);
  if (bucket_log == nullptr) return overlay;
  std::vector<RecordId> records = bucket_log->records(commit_);
  for (rocksdb::PinnableSlice buffer; !records.empty(); records.pop_back()) {
    for (ByteReader in{read_record(bucket, records.back(), buffer)}; !in.done();) {
      const auto [key, value] = Changes::read(in);
      if (overlay.keys.intern(key) < overlay.changes.size()) continue;
      overlay.changes.push_back({overlay.bytes.keep(key), std::nullopt});
      if (value) overlay.changes.back().value = overlay.bytes.keep(*value);
    }
  }
  return overlay;
}

void View::get(std::span<const EntryKey> wanted, const Found& visit) const {
  Bucket bucket;
  rocksdb::PinnableSlice buffer;
  const BucketLog::Read read = [&](RecordId id) { return read_record(bucket, id, buffer); };
  std::vector<std::size_t> folded;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    bucket = wanted[i].bucket;
    BucketLog* const bucket_log = log_->bucket_log(bucket);
    const auto change =
        bucket_log != nullptr ? bucket_log->find(wanted[i].key, commit_, read) : std::nullopt;
    if (change && change->value) visit(i, *change->value);
    if (!change && log_->folded() > 0) folded.push_back(i);
  }
  std::ranges::sort(folded, {},
                    [&](std::size_t i) { return std::tie(wanted[i].bucket, wanted[i].key); });
  for (std::span<const std::size_t> rest{folded}; !rest.empty();) {
    const std::size_t count = std::min(rest.size(), kMultiGetBatch);
    get_entries(wanted, rest.first(count), visit);
    rest = rest.subspan(count);
  }
}

/// `indexes` selects keys of `wanted`, in sorted order.
void View::get_entries(std::span<const EntryKey> wanted, std::span<const std::size_t> indexes,
                       const Found& visit) const {
  Arena bytes;
  std::string key;
  std::array<rocksdb::Slice, kMultiGetBatch> keys;
  std::array<rocksdb::PinnableSlice, kMultiGetBatch> values;
  std::array<rocksdb::Status, kMultiGetBatch> statuses;
  for (std::size_t i = 0; i < indexes.size(); ++i) {
    const EntryKey& lookup = wanted[indexes[i]];
    keys[i] = bytes.keep(key.assign(entry_prefix(lookup.bucket)).append(lookup.key));
  }
  database_->db().MultiGet(options_, database_->entries(), indexes.size(), keys.data(),
                           values.data(), statuses.data(), /*sorted_input=*/true);
  for (std::size_t i = 0; i < indexes.size(); ++i) {
    if (statuses[i].IsNotFound()) continue;
    database_->check(statuses[i]);
    const EntryKey& lookup = wanted[indexes[i]];
    visit(indexes[i], verify(*database_, view(keys[i]), view(values[i]),
                             [&] { return describe_entry(lookup.bucket, lookup.key); }));
  }
}

void View::walk_entries(
    Bucket bucket, std::string_view from,
    const std::function<bool(std::string_view, std::string_view)>& visit) const {
  const std::string prefix = entry_prefix(bucket);
  rocksdb::ReadOptions once = options_;
  once.fill_cache = false;
  // Without a bound, the last step would pass over every deleted key of the buckets that follow.
  const std::string after = successor(prefix);
  const rocksdb::Slice bound{after};
  if (!after.empty()) once.iterate_upper_bound = &bound;
  const std::unique_ptr<rocksdb::Iterator> entry{
      database_->db().NewIterator(once, database_->entries())};
  for (entry->Seek(prefix + std::string{from}); entry->Valid(); entry->Next()) {
    const std::string_view key = view(entry->key()).substr(prefix.size());
    const std::string_view value = verify(*database_, view(entry->key()), view(entry->value()),
                                          [&] { return describe_entry(bucket, key); });
    if (!visit(key, value)) return;
  }
  database_->check(entry->status());
}

void View::scan(Bucket bucket, const Visitor& visit) const {
  const Overlay recent = overlay(bucket);
  for (const auto& [key, value] : recent.changes) {
    if (value) visit(key, *value);
  }
  walk_entries(bucket, {}, [&](std::string_view key, std::string_view value) {
    if (recent.changes.empty() || !recent.keys.find(key)) visit(key, value);
    return true;
  });
}

void View::search_bucket(Bucket bucket, KeyPageBuilder& page) const {
  std::set<std::string, std::less<>> deleted;
  const auto offer = [&](std::string_view key, bool exists) {
    if (!page.wants(key) || deleted.contains(key)) return;
    exists ? page.add(key) : (void)deleted.emplace(key);
  };
  const BucketLog* const bucket_log = log_->bucket_log(bucket);
  std::vector<RecordId> records =
      bucket_log != nullptr ? bucket_log->records(commit_) : std::vector<RecordId>{};
  for (rocksdb::PinnableSlice buffer; !records.empty(); records.pop_back()) {
    for_each_change(read_record(bucket, records.back(), buffer),
                    [&](const Change& change) { offer(change.key, change.value.has_value()); });
  }
  walk_entries(bucket, page.start(), [&](std::string_view key, std::string_view /*value*/) {
    offer(key, true);
    return !page.is_past(key);
  });
}

std::vector<std::string> View::keys(const KeySearch& search) const {
  KeyPageBuilder page{search};
  for (std::uint32_t shard = 0; shard < kShards; ++shard) {
    search.check();
    search_bucket({search.table, shard}, page);
  }
  return page.keys();
}

}  // namespace stillwell::detail::rocks
