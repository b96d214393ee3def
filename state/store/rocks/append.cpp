#include "state/store/rocks/append.hpp"

#include <algorithm>
#include <array>

#include <rocksdb/write_batch.h>

#include "core/data/checksum.hpp"
#include "state/store/rocks/table_file.hpp"

namespace stillwell::detail::rocks {
namespace {

/// Target record size, kept small because looking up one key reads a whole record.
constexpr std::size_t kRecordBytes = 3072;
/// Larger commits are written as table files. A write batch is copied twice in memory and replayed
/// on every open; a table file avoids both costs, but needs several syncs.
constexpr std::uint64_t kLargestBatch = std::uint64_t{1} << 20;

struct Record {
  std::string key;
  std::string_view bytes;
};

void split_into_records(const Changes& changes, std::uint64_t commit, Header& header,
                        std::vector<Record>& records) {
  std::uint32_t part = 0;
  for (std::string_view rest = changes.bytes(); !rest.empty(); ++part) {
    std::size_t size = 0;
    for (ByteReader in{rest}; size < kRecordBytes && !in.done(); ++header.changes) {
      Changes::read(in);
      size = rest.size() - ByteReader{in}.take_rest().size();
    }
    records.push_back({record_key(changes.bucket(), {commit, part}), rest.substr(0, size)});
    rest.remove_prefix(size);
  }
  if (part > 0) header.buckets.push_back({changes.bucket(), part});
  header.bytes += changes.bytes().size();
}

void write_batch(const Database& database, std::span<const Record> records, std::uint64_t bytes) {
  rocksdb::WriteBatch batch{bytes + (kRecordOverhead * records.size())};
  for (const Record& record : records) {
    const std::string sum = checksum(record.key, record.bytes);
    const rocksdb::Slice name{record.key};
    const std::array<rocksdb::Slice, 2> parts{record.bytes, sum};
    database.check(batch.Put(database.log(), {&name, 1}, {parts.data(), parts.size()}));
  }
  rocksdb::WriteOptions synced;
  synced.sync = true;
  database.check(database.db().Write(synced, &batch));
}

void write_table(const Database& database, std::span<Record> records) {
  std::ranges::sort(records, {}, &Record::key);
  TableFile table{database, database.log()};
  for (const Record& record : records) table.put(record.key, record.bytes);
  // RocksDB expects a table file to be older than all that is still in the memtable.
  database.check(database.db().Flush({}, database.log()));
  table.ingest();
}

}  // namespace

Header append(const Database& database, std::uint64_t commit, std::span<const Changes> all) {
  Header header;
  header.time = wall_clock();
  std::vector<Record> records{{header_key(commit), {}}};
  for (const Changes& changes : all) split_into_records(changes, commit, header, records);
  const std::string encoded = header.encode();
  records.front().bytes = encoded;
  if (header.bytes <= kLargestBatch) {
    write_batch(database, records, header.bytes);
  } else {
    write_table(database, records);
  }
  return header;
}

}  // namespace stillwell::detail::rocks
