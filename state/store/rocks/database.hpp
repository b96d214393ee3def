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

/// A column family's table files. A run is a set of them in which no key comes twice.
struct Files {
  std::uint64_t bytes = 0;
  std::uint64_t largest_run = 0;
  std::size_t runs = 0;
  /// The files of under a mebibyte.
  std::size_t small = 0;
};

/// A store's RocksDB. The column family `log` has the recent commits: for each, a header and
/// packed records for each bucket that it changed. `entries` has one entry for each key, as of the
/// last folded commit. docs/format.md has the bytes.
class Database {
 public:
  /// `Inspect` reads, and `Mend` writes, as far as the write-ahead log is whole. Both are only for
  /// the holder of the lock.
  enum class Mode : std::uint8_t { Create, Write, Mend, Read, Inspect };

  /// `files` is the way to the disk, and must outlive it.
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

  /// Each throws a `StoreError` that names the store.
  [[noreturn]] void fail(std::string_view reason) const;
  void check(const rocksdb::Status& status) const;

 private:
  void screen_logs() const;
  void close() noexcept;

  std::filesystem::path folder_;
  Mode mode_;
  pid_t process_ = ::getpid();
  std::unique_ptr<Environment> environment_;
  std::unique_ptr<rocksdb::DB> db_;
  std::vector<rocksdb::ColumnFamilyHandle*> families_;
};

/// A commit's header: the buckets that it has records for, and what those hold in all.
struct Header {
  struct Share {
    Bucket bucket;
    std::uint32_t records = 0;
  };

  std::vector<Share> buckets;
  std::uint64_t bytes = 0;
  std::uint64_t changes = 0;
  Time time = kNoTime;

  [[nodiscard]] std::string encode() const;
  static Header decode(std::string_view bytes);
};

/// About what a record takes beyond its changes.
inline constexpr std::uint64_t kRecordOverhead = 64;

/// One of a bucket's records.
struct RecordId {
  std::uint64_t commit = 0;
  std::uint32_t part = 0;
};

/// In `log`. Keys are big-endian, so a commit's records follow its header.
std::string header_key(std::uint64_t commit);
std::string record_key(Bucket bucket, RecordId id);

/// In `entries`, what each of a bucket's keys starts with.
std::string entry_prefix(Bucket bucket);
/// In `entries`, before all others: its value is the `header_key` of the last folded commit.
inline constexpr std::string_view kFoldedKey{"\0", 1};
std::uint64_t commit_of(std::string_view header_key);

inline std::string_view view(const rocksdb::Slice& slice) { return {slice.data(), slice.size()}; }

}  // namespace stillwell::detail::rocks
