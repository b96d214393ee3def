#pragma once

#include <string>
#include <string_view>

#include <rocksdb/sst_file_writer.h>

#include "state/store/rocks/database.hpp"

namespace stillwell::detail::rocks {

/// Writes sorted keys to an SST file for the database to ingest. This needs almost no memory, and
/// is much cheaper than writing through RocksDB's write-ahead log and memtable.
class TableFile {
 public:
  /// A column family may have only one `TableFile` at a time.
  TableFile(const Database& database, rocksdb::ColumnFamilyHandle* family);
  TableFile(const TableFile&) = delete;
  TableFile& operator=(const TableFile&) = delete;
  /// Deletes the file, unless it was ingested.
  ~TableFile();

  /// Adds the value with its checksum.
  void put(std::string_view key, std::string_view value);
  void erase(std::string_view key);
  /// Adds the file to the database atomically. The data is durable on return.
  void ingest();

  /// Removes the family's temporary file, if a crash left one behind.
  static void remove(const Database& database, rocksdb::ColumnFamilyHandle* family);

 private:
  const Database* database_;
  rocksdb::ColumnFamilyHandle* family_;
  rocksdb::SstFileWriter writer_;
  std::string sealed_;
};

}  // namespace stillwell::detail::rocks
