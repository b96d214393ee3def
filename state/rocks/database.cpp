#include "state/rocks/database.hpp"

#include <cstdarg>
#include <utility>

#include <fmt/format.h>
#include <rocksdb/table.h>
#include <rocksdb/version.h>

#include "stillwell/core/error.hpp"

namespace stillwell::rocks {
namespace {

/// RocksDB would otherwise write a log file at each opening, even a reader's or a refused one's.
/// Its failures reach us as statuses.
class NoLogger final : public rocksdb::Logger {
 public:
  using rocksdb::Logger::Logv;
  void Logv(const char* /*format*/, va_list /*arguments*/) override {}
};

rocksdb::DBOptions database_options(Database::Mode mode) {
  rocksdb::DBOptions options;
  options.create_if_missing = options.create_missing_column_families =
      mode == Database::Mode::Create;
  // The default would silently drop everything after a damaged record.
  options.wal_recovery_mode = rocksdb::WALRecoveryMode::kTolerateCorruptedTailRecords;
  options.info_log = std::make_shared<NoLogger>();
  // Open files stay readable for a reader after the writer has deleted them.
  options.max_open_files = -1;
  options.max_file_opening_threads = 1;
  options.allow_fallocate = false;
  options.max_manifest_file_size = std::size_t{4} << 20;
  options.stats_dump_period_sec = options.stats_persist_period_sec = 0;
  return options;
}

std::vector<rocksdb::ColumnFamilyDescriptor> families() {
  rocksdb::BlockBasedTableOptions table;
  table.format_version = 5;  // Pinned, so that a newer RocksDB writes what an older one reads.
  rocksdb::ColumnFamilyOptions options;
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  // States are mostly doubles, which do not compress; and not every build has the same codecs.
  options.compression = rocksdb::kNoCompression;
  return {{rocksdb::kDefaultColumnFamilyName, options}, {"entries", options}};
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
  for (const std::uint32_t part : {bucket.table, bucket.shard, bucket.partition}) {
    append_big_endian(out, part, 4);
  }
}

}  // namespace

Database::Database(std::filesystem::path folder, Mode mode)
    : folder_(std::move(folder)), mode_(mode) {
#if ROCKSDB_MAJOR >= 11
  std::unique_ptr<rocksdb::DB> opened;
#else
  rocksdb::DB* opened = nullptr;
#endif
  const rocksdb::DBOptions options = database_options(mode);
  check(is_reader() ? rocksdb::DB::OpenAsSecondary(options, folder_, folder_, families(),
                                                   &families_, &opened)
                    : rocksdb::DB::Open(options, folder_, families(), &families_, &opened));
  db_ = std::unique_ptr<rocksdb::DB>{std::exchange(opened, nullptr)};
}

Database::~Database() {
  for (rocksdb::ColumnFamilyHandle* family : families_) {
    db_->DestroyColumnFamilyHandle(family).PermitUncheckedError();
  }
}

std::size_t Database::table_files(rocksdb::ColumnFamilyHandle* family) const {
  rocksdb::ColumnFamilyMetaData files;
  db_->GetColumnFamilyMetaData(family, &files);
  return files.file_count;
}

void Database::fail(std::string_view reason) const {
  throw StoreError(fmt::format("store {}: {}", folder_.string(), reason));
}

void Database::check(const rocksdb::Status& status) const {
  if (!status.ok()) fail(status.ToString());
}

std::string Header::encode() const {
  std::string out;
  append_big_endian(out, bytes, 8);
  for (const Bucket bucket : buckets) append_bucket(out, bucket);
  return out;
}

Header Header::decode(std::string_view bytes) {
  ByteReader in{bytes};
  Header header{.buckets = {}, .bytes = take_big_endian(in, 8)};
  const auto part = [&] { return static_cast<std::uint32_t>(take_big_endian(in, 4)); };
  while (!in.done()) header.buckets.push_back({part(), part(), part()});
  return header;
}

std::string header_key(std::uint64_t commit) {
  std::string key;
  append_big_endian(key, commit, 8);
  return key;
}

std::string record_key(std::uint64_t commit, Bucket bucket) {
  std::string key = header_key(commit);
  append_bucket(key, bucket);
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

}  // namespace stillwell::rocks
