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

/// Totals of the commits that have not been folded yet.
struct Backlog {
  /// A commit counts once for each of its buckets, and once for itself.
  std::uint64_t buckets = 0;
  std::uint64_t changes = 0;
  std::uint64_t bytes = 0;
  std::uint64_t largest_commit = 0;

  void add(const Header& header);
};

/// One bucket's unfolded records, oldest first. Append-only and thread-safe. Keys are indexed, at
/// four bytes per change, once linear searches have cost about as much as building the index.
class BucketLog {
 public:
  /// Returns a record's bytes, which are valid until the next call.
  using Read = std::function<std::string_view(RecordId)>;

  void add(std::uint64_t commit, std::uint32_t records);
  [[nodiscard]] std::vector<RecordId> records(std::uint64_t commit) const;

  [[nodiscard]] std::uint64_t indexed() const { return indexed_; }

  /// Returns the key's newest change up to `commit`. The result points into bytes from `read`.
  std::optional<Change> find(std::string_view key, std::uint64_t commit, const Read& read);

 private:
  /// A sorted index of the changes in records [first, end). Each element has the key's fingerprint
  /// in its high bits, and the record's offset from `first` in its low bits.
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
  /// The number of records searched linearly since the index was last extended.
  std::size_t linear_reads_ = 0;
  std::atomic<std::uint64_t> indexed_ = 0;
};

/// The commits since one fold. Append-only and thread-safe. All views created before the next fold
/// share the log, and each view ignores commits newer than its own.
class Log {
 public:
  explicit Log(std::uint64_t folded) : folded_(folded) {}

  void append(Header header);
  /// Returns a new log with only the commits after `folded`.
  [[nodiscard]] std::shared_ptr<Log> after(std::uint64_t folded) const;

  [[nodiscard]] std::uint64_t folded() const { return folded_; }
  [[nodiscard]] std::uint64_t newest() const;
  [[nodiscard]] Backlog backlog() const;
  /// The number of indexed changes, over all buckets.
  [[nodiscard]] std::uint64_t indexed() const;
  /// The buckets that have records, in order.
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
