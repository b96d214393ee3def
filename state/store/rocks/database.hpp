#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <unistd.h>

#include <rocksdb/db.h>

#include "state/format/changes.hpp"
#include "state/store/rocks/environment.hpp"

namespace stillwell::detail::rocks {

/// Statistics of a column family's table files. A sorted run is a set of files with disjoint keys.
struct Files {
  std::uint64_t bytes = 0;
  std::uint64_t largest_run = 0;
  std::size_t runs = 0;
  /// The number of files smaller than 1 MiB.
  std::size_t small = 0;
};

/// A store's RocksDB instance. The `log` column family holds recent commits: for each, a header and
/// packed records for every changed bucket. The `entries` family holds one entry per key, as of the
/// last folded commit. docs/format.md describes the encoding.
class Database {
 public:
  /// `Inspect` (read-only) and `Repair` (writable) recover the write-ahead log up to its first
  /// damaged record. Both require the store's lock.
  enum class Mode : std::uint8_t { Create, Write, Repair, Read, Inspect };

  /// All file access goes through `files`, which must outlive the database.
  Database(std::filesystem::path folder, Mode mode, rocksdb::Env* files = rocksdb::Env::Default());
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database();

  [[nodiscard]] rocksdb::DB& db() const { return *db_; }
  [[nodiscard]] rocksdb::ColumnFamilyHandle* log() const { return families_[0]; }
  [[nodiscard]] rocksdb::ColumnFamilyHandle* entries() const { return families_[1]; }
  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }
  /// A reader is a secondary instance, which sees no later writes and has no snapshots.
  [[nodiscard]] bool is_reader() const { return mode_ >= Mode::Read; }

  [[nodiscard]] Files files(rocksdb::ColumnFamilyHandle* family) const;

  /// Both report failure with a `StoreError` that names the store.
  [[noreturn]] void fail(std::string_view reason) const;
  void check(const rocksdb::Status& status) const;

 private:
  void check_record_types() const;
  void close() noexcept;

  std::filesystem::path folder_;
  Mode mode_;
  pid_t process_ = ::getpid();
  std::unique_ptr<Environment> environment_;
  std::unique_ptr<rocksdb::DB> db_;
  std::vector<rocksdb::ColumnFamilyHandle*> families_;
};

/// A commit's header: the buckets that have records, and the records' total size and change count.
struct Header {
  struct BucketRecords {
    Bucket bucket;
    std::uint32_t records = 0;
  };

  std::vector<BucketRecords> buckets;
  std::uint64_t bytes = 0;
  std::uint64_t changes = 0;
  Time time = kNoTime;

  [[nodiscard]] std::string encode() const;
  static Header decode(std::string_view bytes);
};

/// The approximate bytes that a record occupies in addition to its changes.
inline constexpr std::uint64_t kRecordOverhead = 64;

struct RecordId {
  std::uint64_t commit = 0;
  std::uint32_t part = 0;
};

/// Keys in `log`. They are big-endian, so a commit's records sort right after its header.
std::string header_key(std::uint64_t commit);
std::string record_key(Bucket bucket, RecordId id);

/// The prefix of a bucket's keys in `entries`.
std::string entry_prefix(Bucket bucket);
/// The first key in `entries`. Its value is the `header_key` of the last folded commit.
inline constexpr std::string_view kFoldedKey{"\0", 1};
std::uint64_t commit_of(std::string_view header_key);

inline std::string_view view(const rocksdb::Slice& slice) { return {slice.data(), slice.size()}; }

}  // namespace stillwell::detail::rocks
