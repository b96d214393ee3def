#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "state/rocks/database.hpp"
#include "stillwell/core/key_index.hpp"

namespace stillwell::rocks {

/// How much has been committed and not yet folded.
struct Backlog {
  std::uint64_t records = 0;
  std::uint64_t bytes = 0;

  void add(const Header& header) {
    records += header.buckets.size() + 1;
    bytes += header.bytes;
  }
};

/// The newest unfolded change to each of a bucket's keys.
struct Overlay {
  KeyIndex keys;
  /// By slot. They point into `records`.
  std::vector<Change> changes;
  std::deque<std::string> records;
};

/// The database at one commit: its entries, overlaid with the records that are not yet folded.
class View final : public Snapshot {
 public:
  /// Throws `StoreError` if a commit is missing, or if the newest is older than `at_least`.
  explicit View(std::shared_ptr<const Database> database, std::uint64_t at_least = 0);

  [[nodiscard]] std::uint64_t commit() const override { return commit_; }
  void get(std::span<const Lookup> wanted, const Found& visit) const override;
  void scan(Bucket bucket, const Visitor& visit) const override;

  [[nodiscard]] const Database& database() const { return *database_; }
  [[nodiscard]] Backlog backlog() const { return backlog_; }
  /// The buckets that have unfolded records, each with their commits in order.
  [[nodiscard]] const auto& unfolded() const { return unfolded_; }
  [[nodiscard]] Overlay overlay(Bucket bucket) const;

 private:
  /// A value without its checksum, or nothing if the key is absent. `what` is for messages.
  std::optional<std::string> read(rocksdb::ColumnFamilyHandle* family, std::string_view key,
                                  const std::function<std::string()>& what) const;
  [[nodiscard]] std::string_view verify(std::string_view key, std::string_view sealed,
                                        const std::function<std::string()>& what) const;

  std::shared_ptr<const Database> database_;
  std::shared_ptr<const rocksdb::Snapshot> snapshot_;
  rocksdb::ReadOptions options_;
  std::uint64_t commit_ = 0;
  std::map<Bucket, std::vector<std::uint64_t>> unfolded_;
  Backlog backlog_;
};

}  // namespace stillwell::rocks
