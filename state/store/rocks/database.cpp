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

/// While any database is open for writing, RocksDB has one timer thread for all, which a child
/// lacks.
std::atomic<int> writers = 0;
std::atomic<pid_t> writers_process = 0;

bool has_lost_timer() { return writers > 0 && writers_process != ::getpid(); }

/// RocksDB's own handler would wait for that thread at the child's exit. This one runs before it.
void note_writer() {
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

/// RocksDB would otherwise write a log file at each opening, even a reader's or a refused one's.
/// Its failures reach us as statuses.
class NoLogger final : public rocksdb::Logger {
 public:
  using rocksdb::Logger::Logv;
  void Logv(const char* /*format*/, va_list /*arguments*/) override {}
};

/// After a full disk RocksDB would try to resume by itself, on a thread that can race with closing
/// and abort. A failed commit ends the run, and the next opening recovers.
class NoResuming final : public rocksdb::EventListener {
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
  options.listeners.push_back(std::make_shared<NoResuming>());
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
  // It is written in order and deleted in order, so there is nothing to merge between two folds.
  options.disable_auto_compactions = true;
  options.num_levels = 2;
  return options;
}

/// The entries' indexes and filters grow with the keys, so they come in pieces through a cache. It
/// has room for those of some 20,000,000 keys, and they take precedence over the entries.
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

/// Whether a record of a log or a manifest has the type of a recycled log's, which we never write.
/// One flipped bit can do that, and RocksDB might then try to read it for ever.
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
      // After a hole that a loss of power has left, the next header is the next block's.
      if (type == 0 || (byte(at) | byte(at + 1) | byte(at + 2) | byte(at + 3)) == 0) break;
    }
  }
  return false;
}

void append_big_endian(std::string& out, std::uint64_t number, int bytes) {
  while (bytes-- > 0) out.push_back(static_cast<char>(number >> (8 * bytes)));
}

std::uint64_t take_big_endian(ByteReader& in, std::size_t bytes) {
  std::uint64_t number = 0;
  for (const char byte : in.take(bytes)) number = (number << 8) | static_cast<unsigned char>(byte);
  return number;
}

void append_bucket(std::string& out, Bucket bucket) {
  append_big_endian(out, bucket.table, 4);
  append_big_endian(out, bucket.shard, 4);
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
  if (is_reader()) screen_logs();  // A writer first opens its store as a reader.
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
  if (!is_reader()) note_writer();
}

void Database::close() noexcept {
  for (rocksdb::ColumnFamilyHandle* family : families_) {
    db_->DestroyColumnFamilyHandle(family).PermitUncheckedError();
  }
  db_.reset();
}

void Database::screen_logs() const {
  std::vector<std::string> names;
  check(environment_->GetChildren(folder_, &names));
  for (const std::string& name : names) {
    std::string log;
    // One that cannot be read is left to RocksDB.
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
  std::string out;
  append_big_endian(out, bytes, 8);
  append_big_endian(out, changes, 8);
  append_big_endian(out, static_cast<std::uint64_t>(time.time_since_epoch().count()), 8);
  for (const auto& [bucket, records] : buckets) {
    append_bucket(out, bucket);
    append_big_endian(out, records, 4);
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

std::string header_key(std::uint64_t commit) {
  std::string key;
  append_big_endian(key, commit, 8);
  return key;
}

std::string record_key(Bucket bucket, RecordId id) {
  std::string key = header_key(id.commit);
  append_bucket(key, bucket);
  append_big_endian(key, id.part, 4);
  return key;
}

std::string entry_prefix(Bucket bucket) {
  std::string prefix;
  append_bucket(prefix, bucket);
  return prefix;
}

std::uint64_t commit_of(std::string_view header_key) {
  ByteReader in{header_key};
  return take_big_endian(in, 8);
}

}  // namespace stillwell::detail::rocks
