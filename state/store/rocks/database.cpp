#include "state/store/rocks/database.hpp"

#include <algorithm>
#include <atomic>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include <fmt/format.h>
#include <rocksdb/cache.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/listener.h>
#include <rocksdb/table.h>
#include <rocksdb/version.h>

#include "stillwell/core/error.hpp"

namespace stillwell::detail::rocks {
namespace {

/// RocksDB runs one shared timer thread while any database is open for writing. A fork loses it.
std::atomic<int> writers = 0;
std::atomic<pid_t> writers_process = 0;

bool has_lost_timer() { return writers > 0 && writers_process != ::getpid(); }

/// Counts a writer, and registers an exit handler that runs before RocksDB's, which in a forked
/// child would wait forever for the timer thread.
void register_writer() {
  writers_process = ::getpid();
  ++writers;
#ifdef __GLIBC__
  [[maybe_unused]] static const int registered = ::on_exit(
      [](int status, void*) {
        if (!has_lost_timer()) return;
        (void)std::fflush(nullptr);
        ::_exit(status);
      },
      nullptr);
#endif
}

/// Stops RocksDB from writing an info log on every open, even a read-only or failed one. Errors are
/// still reported as statuses.
class NoLogger final : public rocksdb::Logger {
 public:
  using rocksdb::Logger::Logv;
  void Logv(const char* /*format*/, va_list /*arguments*/) override {}
};

/// Disables RocksDB's automatic recovery from a full disk, whose thread can race with closing and
/// abort. A failed commit ends the run, and the next open recovers.
class NoAutoRecovery final : public rocksdb::EventListener {
 public:
  void OnErrorRecoveryBegin(rocksdb::BackgroundErrorReason /*reason*/, rocksdb::Status /*error*/,
                            bool* resumes) override {
    *resumes = false;
  }
};

rocksdb::DBOptions database_options(Database::Mode mode) {
  rocksdb::DBOptions options;
  options.create_if_missing = options.create_missing_column_families =
      mode == Database::Mode::Create;
  // The default would silently drop everything after a damaged record.
  const bool is_strict = mode == Database::Mode::Write || mode == Database::Mode::Read;
  options.wal_recovery_mode = is_strict ? rocksdb::WALRecoveryMode::kTolerateCorruptedTailRecords
                                        : rocksdb::WALRecoveryMode::kPointInTimeRecovery;
  options.info_log = std::make_shared<NoLogger>();
  options.listeners.push_back(std::make_shared<NoAutoRecovery>());
  options.max_bgerror_resume_count = 0;
  // Open files stay readable for a reader after the writer has deleted them.
  options.max_open_files = -1;
  options.max_file_opening_threads = 1;
  options.allow_fallocate = false;
  options.max_manifest_file_size = std::size_t{64} << 10;
  options.stats_dump_period_sec = options.stats_persist_period_sec = 0;
  return options;
}

rocksdb::ColumnFamilyOptions family_options(rocksdb::BlockBasedTableOptions table) {
  // Pinned, so that a newer RocksDB writes what an older one reads.
  table.format_version = 5;
  table.checksum = rocksdb::kXXH3;
  rocksdb::ColumnFamilyOptions options;
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  // States are mostly doubles, which do not compress; and not every build has the same codecs.
  options.compression = rocksdb::kNoCompression;
  options.write_buffer_size = std::size_t{2} << 20;
  return options;
}

/// The log's size is bounded, so the indexes of its files can stay in memory.
rocksdb::ColumnFamilyOptions log_options() {
  rocksdb::BlockBasedTableOptions table;
  table.no_block_cache = true;
  table.block_size = 2048;  // A full record gets a block to itself.
  rocksdb::ColumnFamilyOptions options = family_options(table);
  // The log is written and deleted in key order, so there is nothing to compact between folds.
  options.disable_auto_compactions = true;
  options.num_levels = 2;
  return options;
}

/// Indexes and filters grow with the number of keys, so they are partitioned and cached. The cache
/// holds them for about 20,000,000 keys, and gives them priority over data blocks.
rocksdb::ColumnFamilyOptions entries_options() {
  rocksdb::LRUCacheOptions cache;
  cache.capacity = std::size_t{32} << 20;
  cache.num_shard_bits = 2;
  cache.high_pri_pool_ratio = 0.95;
  rocksdb::BlockBasedTableOptions table;
  table.block_cache = rocksdb::NewLRUCache(cache);
  table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(8));
  table.index_type = rocksdb::BlockBasedTableOptions::kTwoLevelIndexSearch;
  table.partition_filters = table.cache_index_and_filter_blocks = true;
  rocksdb::ColumnFamilyOptions options = family_options(table);
  options.level_compaction_dynamic_level_bytes = true;
  return options;
}

std::vector<rocksdb::ColumnFamilyDescriptor> families() {
  return {{rocksdb::kDefaultColumnFamilyName, log_options()}, {"entries", entries_options()}};
}

/// Whether a write-ahead log or manifest has a record of a recycled-log type, which we never write.
/// One flipped bit can produce such a type, and RocksDB may then loop forever on the record.
bool has_recycled_record(std::string_view log) {
  constexpr std::size_t kBlock = 32'768;
  constexpr std::size_t kHeader = 7;  // A checksum, a length in two bytes, and a type.
  for (; !log.empty(); log.remove_prefix(std::min(kBlock, log.size()))) {
    const std::string_view block = log.substr(0, kBlock);
    const auto byte = [&](std::size_t i) -> std::size_t {
      return static_cast<unsigned char>(block[i]);
    };
    for (std::size_t at = 0; at + kHeader <= block.size();
         at += kHeader + byte(at + 4) + (256 * byte(at + 5))) {
      const std::size_t type = byte(at + 6);
      if ((type >= 5 && type <= 8) || type == 11 || type == 131) return true;
      // After a hole left by a power loss, the next header is at the start of the next block.
      if (type == 0 || (byte(at) | byte(at + 1) | byte(at + 2) | byte(at + 3)) == 0) break;
    }
  }
  return false;
}

std::string big_endian(std::uint64_t number, int bytes) {
  std::string out;
  while (bytes-- > 0) out.push_back(static_cast<char>(number >> (8 * bytes)));
  return out;
}

std::uint64_t take_big_endian(ByteReader& in, std::size_t bytes) {
  std::uint64_t number = 0;
  for (const char byte : in.take(bytes)) number = (number << 8) | static_cast<unsigned char>(byte);
  return number;
}

}  // namespace

Database::Database(std::filesystem::path folder, Mode mode, rocksdb::Env* files)
    : folder_(std::move(folder)), mode_(mode), environment_(std::make_unique<Environment>(files)) {
  if (!is_reader() && has_lost_timer()) {
    fail(
        "this process was forked while its parent was writing to a store, and RocksDB cannot write "
        "in such a child. Close that store first, or start processes by spawn");
  }
#if ROCKSDB_MAJOR >= 11
  std::unique_ptr<rocksdb::DB> opened;
#else
  rocksdb::DB* opened = nullptr;
#endif
  rocksdb::DBOptions options = database_options(mode);
  options.env = environment_.get();
  rocksdb::Status status;
  if (is_reader()) check_record_types();  // A writer first opens its store as a reader.
  if (mode == Mode::Read) {
    status =
        rocksdb::DB::OpenAsSecondary(options, folder_, folder_, families(), &families_, &opened);
  } else if (mode == Mode::Inspect) {
    status = rocksdb::DB::OpenForReadOnly(options, folder_, families(), &families_, &opened);
  } else {
    status = rocksdb::DB::Open(options, folder_, families(), &families_, &opened);
  }
  db_ = std::unique_ptr<rocksdb::DB>{std::exchange(opened, nullptr)};
  try {
    check(status);
  } catch (const StoreError&) {
    if (db_) close();
    throw;
  }
  if (!is_reader()) register_writer();
}

void Database::close() noexcept {
  for (rocksdb::ColumnFamilyHandle* family : families_) {
    db_->DestroyColumnFamilyHandle(family).PermitUncheckedError();
  }
  db_.reset();
}

void Database::check_record_types() const {
  std::vector<std::string> names;
  check(environment_->GetChildren(folder_, &names));
  for (const std::string& name : names) {
    std::string log;
    // An unreadable file is left for RocksDB to report.
    if (is_log_or_manifest(name) &&
        ReadFileToString(environment_.get(), folder_ / name, &log).ok() &&
        has_recycled_record(log)) {
      fail("the file " + name + " is damaged");
    }
  }
}

Database::~Database() {
  if (process_ != ::getpid()) {  // Closing would write to the parent's files.
    [[maybe_unused]] const std::pair abandoned{db_.release(), environment_.release()};
    return;
  }
  close();
  if (!is_reader()) --writers;
}

Files Database::files(rocksdb::ColumnFamilyHandle* family) const {
  rocksdb::ColumnFamilyMetaData all;
  db_->GetColumnFamilyMetaData(family, &all);
  Files files{.bytes = all.size};
  const auto add_run = [&](std::uint64_t bytes) {
    files.largest_run = std::max(files.largest_run, bytes);
    ++files.runs;
  };
  for (const rocksdb::LevelMetaData& level : all.levels) {
    if (level.level > 0 && level.size > 0) add_run(level.size);
    for (const rocksdb::SstFileMetaData& file : level.files) {
      if (level.level == 0) add_run(file.size);
      if (file.size < std::uint64_t{1} << 20) ++files.small;
    }
  }
  return files;
}

void Database::fail(std::string_view reason) const {
  throw StoreError(fmt::format("store {}: {}", folder_.string(), reason));
}

void Database::check(const rocksdb::Status& status) const {
  if (const rocksdb::Status failure = environment_->failure(); !failure.ok()) {
    fail(failure.ToString());
  }
  if (!status.ok()) fail(status.ToString());
}

std::string Header::encode() const {
  std::string out = big_endian(bytes, 8) + big_endian(changes, 8);
  out += big_endian(static_cast<std::uint64_t>(time.time_since_epoch().count()), 8);
  for (const auto& [bucket, records] : buckets) {
    out += entry_prefix(bucket) + big_endian(records, 4);
  }
  return out;
}

Header Header::decode(std::string_view bytes) {
  ByteReader in{bytes};
  Header header{.buckets = {}, .bytes = take_big_endian(in, 8), .changes = take_big_endian(in, 8)};
  header.time = Time{Duration{static_cast<std::int64_t>(take_big_endian(in, 8))}};
  const auto part = [&] { return static_cast<std::uint32_t>(take_big_endian(in, 4)); };
  while (!in.done()) header.buckets.push_back({{part(), part()}, part()});
  return header;
}

std::string header_key(std::uint64_t commit) { return big_endian(commit, 8); }

std::string record_key(Bucket bucket, RecordId id) {
  return header_key(id.commit) + entry_prefix(bucket) + big_endian(id.part, 4);
}

std::string entry_prefix(Bucket bucket) {
  return big_endian((std::uint64_t{bucket.table} << 32) | bucket.shard, 8);
}

std::uint64_t commit_of(std::string_view header_key) {
  ByteReader in{header_key};
  return take_big_endian(in, 8);
}

}  // namespace stillwell::detail::rocks
