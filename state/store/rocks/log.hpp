#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "state/store/rocks/database.hpp"

namespace stillwell::detail::rocks {

/// How much has been committed and not yet folded.
struct Backlog {
  /// A commit counts once for each of its buckets, and once for itself.
  std::uint64_t buckets = 0;
  std::uint64_t changes = 0;
  std::uint64_t bytes = 0;
  std::uint64_t largest_commit = 0;

  void add(const Header& header);
};

/// One bucket's unfolded records, oldest first, and which of them may have a key. It only grows,
/// and any thread may use it. Once searches have cost about as much as an index would, keys are
/// indexed, in four bytes a change.
class BucketLog {
 public:
  /// A record's bytes, which are valid until the next call.
  using Read = std::function<std::string_view(RecordId)>;

  void add(std::uint64_t commit, std::uint32_t records);
  [[nodiscard]] std::vector<RecordId> records(std::uint64_t commit) const;

  /// How many changes are in the index.
  [[nodiscard]] std::uint64_t indexed() const { return indexed_; }

  /// The key's newest change up to `commit`, in bytes that `read` gave.
  std::optional<Change> find(std::string_view key, std::uint64_t commit, const Read& read);

 private:
  /// The changes in some consecutive records, sorted. Each is its key's fingerprint in the high
  /// bits, and its record's place after `first` in the low ones.
  struct Run {
    std::size_t first = 0;
    std::size_t end = 0;
    std::vector<std::uint32_t> changes;
  };

  [[nodiscard]] std::size_t count_until(std::uint64_t commit) const;
  void index(std::size_t end, const Read& read);
  void merge_last_runs();
  [[nodiscard]] std::optional<std::size_t> newest(std::uint32_t fingerprint, std::size_t end) const;

  mutable std::mutex mutex_;
  std::vector<RecordId> records_;
  std::vector<Run> runs_;
  /// The records that searches have read through since the last were indexed.
  std::size_t read_through_ = 0;
  std::atomic<std::uint64_t> indexed_ = 0;
};

/// What has been committed since one fold. It only grows, so all the views between that fold and
/// the next share it, and each ignores what is newer than its own commit. Any thread may use it.
class Log {
 public:
  explicit Log(std::uint64_t folded) : folded_(folded) {}

  /// Adds the next commit.
  void append(Header header);
  /// The log that is left by a fold up to that commit.
  [[nodiscard]] std::shared_ptr<Log> after(std::uint64_t folded) const;

  [[nodiscard]] std::uint64_t folded() const { return folded_; }
  [[nodiscard]] std::uint64_t newest() const;
  [[nodiscard]] Backlog backlog() const;
  /// How many changes are in the shelves' indexes.
  [[nodiscard]] std::uint64_t indexed() const;
  /// Those with records, in order.
  [[nodiscard]] std::vector<Bucket> buckets() const;
  /// Null if the bucket has no records.
  [[nodiscard]] BucketLog* bucket_log(Bucket bucket);

 private:
  std::uint64_t folded_;
  mutable std::mutex mutex_;
  std::vector<Header> headers_;
  std::map<Bucket, BucketLog> bucket_logs_;
};

}  // namespace stillwell::detail::rocks
