#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "state/store/key_page.hpp"
#include "state/store/rocks/log.hpp"
#include "stillwell/core/key_index.hpp"

namespace stillwell::detail::rocks {

/// Reads the headers of the unfolded commits. Requires that nothing is being written. Throws
/// `StoreError` if a commit is missing, or if the newest is older than `at_least`.
std::shared_ptr<Log> read_log(const Database& database, std::uint64_t at_least);

/// The newest unfolded change to each of a bucket's keys.
struct Overlay {
  KeyIndex keys;
  /// Indexed by the slots of `keys`. The changes point into `bytes`.
  std::vector<Change> changes;
  Arena bytes;
};

/// The database at one commit: its entries, overlaid with the records that are not yet folded.
class View final : public Snapshot {
 public:
  /// Creates a view at the log's newest commit. None of the log's records may have been deleted.
  View(std::shared_ptr<const Database> database, std::shared_ptr<Log> log);

  [[nodiscard]] std::uint64_t commit() const override { return commit_; }
  void get(std::span<const EntryKey> wanted, const Found& visit) const override;
  void scan(Bucket bucket, const Visitor& visit) const override;
  [[nodiscard]] std::vector<std::string> keys(const KeySearch& search) const override;
  [[nodiscard]] std::vector<Version> history(const EntryKey& wanted) const override;

  /// The oldest commit within the retention limits, or `commit() + 1` if there is none.
  [[nodiscard]] std::uint64_t first_retained(const Retention& retention) const;

  [[nodiscard]] const Database& database() const { return *database_; }
  [[nodiscard]] const Log& log() const { return *log_; }
  [[nodiscard]] Overlay overlay(Bucket bucket) const;

 private:
  /// Returns nullopt if the commit's records have been deleted.
  [[nodiscard]] std::optional<Header> read_header(std::uint64_t commit) const;
  /// Reads a record into `buffer`, and returns it without its checksum.
  std::string_view read_record(Bucket bucket, RecordId id, rocksdb::PinnableSlice& buffer) const;
  void get_entries(std::span<const EntryKey> wanted, std::span<const std::size_t> indexes,
                   const Found& visit) const;
  /// Visits the bucket's folded entries in key order, from `from` until `visit` returns false.
  void walk_entries(
      Bucket bucket, std::string_view from,
      const std::function<bool(std::string_view key, std::string_view value)>& visit) const;
  void search_bucket(Bucket bucket, KeyPageBuilder& page) const;

  std::shared_ptr<const Database> database_;
  std::shared_ptr<Log> log_;
  std::uint64_t commit_;
  std::shared_ptr<const rocksdb::Snapshot> snapshot_;
  rocksdb::ReadOptions options_;
};

}  // namespace stillwell::detail::rocks
