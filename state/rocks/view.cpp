#include "state/rocks/view.hpp"

#include <utility>

#include <fmt/format.h>

#include "stillwell/core/checksum.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::rocks {
namespace {

std::string describe_entry(Bucket bucket, std::string_view key) {
  return fmt::format("the entry of key {} in table {}", quote(key), bucket.table);
}

}  // namespace

View::View(std::shared_ptr<const Database> database, std::uint64_t at_least)
    : database_(std::move(database)) {
  rocksdb::DB& db = database_->db();
  if (!database_->is_reader()) {
    snapshot_ = {db.GetSnapshot(), [&db](const auto* taken) { db.ReleaseSnapshot(taken); }};
  }
  options_.snapshot = snapshot_.get();
  options_.fill_cache = false;

  if (const auto folded =
          read(database_->entries(), kFoldedKey, [] { return "the fold's mark"; })) {
    commit_ = commit_of(*folded);
  }
  const auto next_header = [&] { return fmt::format("the header of commit {}", commit_ + 1); };
  while (const auto bytes = read(database_->log(), header_key(commit_ + 1), next_header)) {
    ++commit_;
    const Header header = Header::decode(*bytes);
    for (const Bucket bucket : header.buckets) unfolded_[bucket].push_back(commit_);
    backlog_.add(header);
  }

  const std::unique_ptr<rocksdb::Iterator> later{db.NewIterator(options_, database_->log())};
  later->Seek(header_key(commit_ + 1));
  database_->check(later->status());
  if (later->Valid()) database_->fail(next_header() + " is missing");
  if (commit_ < at_least) {
    database_->fail(
        fmt::format("it has lost commits: expected commit {}, found only {}. One of its "
                    "files was cut, deleted or replaced by an older one",
                    at_least, commit_));
  }
}

std::string_view View::verify(std::string_view key, std::string_view sealed,
                              const std::function<std::string()>& what) const {
  try {
    return verified(key, sealed);
  } catch (const StoreError& error) {
    database_->fail(what() + ": " + error.what());
  }
}

std::optional<std::string> View::read(rocksdb::ColumnFamilyHandle* family, std::string_view key,
                                      const std::function<std::string()>& what) const {
  std::string sealed;
  const rocksdb::Status status = database_->db().Get(options_, family, key, &sealed);
  if (status.IsNotFound()) return std::nullopt;
  database_->check(status);
  sealed.resize(verify(key, sealed, what).size());
  return sealed;
}

Overlay View::overlay(Bucket bucket) const {
  Overlay overlay;
  const auto commits = unfolded_.find(bucket);
  if (commits == unfolded_.end()) return overlay;
  for (std::size_t i = commits->second.size(); i-- > 0;) {
    const std::uint64_t commit = commits->second[i];
    const auto what = [&] {
      return fmt::format("the record of commit {} for table {}, shard {}", commit, bucket.table,
                         bucket.shard);
    };
    auto record = read(database_->log(), record_key(commit, bucket), what);
    if (!record) database_->fail(what() + " is missing");
    for (ByteReader in{overlay.records.emplace_back(std::move(*record))}; !in.done();) {
      const Change change = Changes::read(in);
      if (overlay.keys.intern(change.key) == overlay.changes.size()) {
        overlay.changes.push_back(change);
      }
    }
  }
  return overlay;
}

void View::get(std::span<const Lookup> wanted, const Found& visit) const {
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    const Bucket bucket = wanted[i].bucket;
    const std::string_view key = wanted[i].key;
    const Overlay recent = overlay(bucket);
    if (const auto slot = recent.keys.find(key)) {
      if (const auto value = recent.changes[*slot].value) visit(i, *value);
    } else if (const auto value = read(database_->entries(), entry_prefix(bucket).append(key),
                                       [&] { return describe_entry(bucket, key); })) {
      visit(i, *value);
    }
  }
}

void View::scan(Bucket bucket, const Visitor& visit) const {
  const Overlay recent = overlay(bucket);
  for (const auto& [key, value] : recent.changes) {
    if (value) visit(key, *value);
  }
  const std::string prefix = entry_prefix(bucket);
  const std::unique_ptr<rocksdb::Iterator> entry{
      database_->db().NewIterator(options_, database_->entries())};
  std::string_view key;
  const std::function<std::string()> what = [&] { return describe_entry(bucket, key); };
  for (entry->Seek(prefix); entry->Valid() && entry->key().starts_with(prefix); entry->Next()) {
    key = view(entry->key()).substr(prefix.size());
    if (!recent.keys.find(key)) visit(key, verify(view(entry->key()), view(entry->value()), what));
  }
  database_->check(entry->status());
}

}  // namespace stillwell::rocks
