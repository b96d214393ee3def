#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include <rocksdb/sst_file_writer.h>

#include "state/store/rocks/database.hpp"

namespace stillwell::detail::rocks {

/// Keys in order, written as one table file that the database then takes in whole. That needs next
/// to no memory, and costs a fraction of writing them through RocksDB's log and memtable.
class TableFile {
 public:
  /// A column family has one such file at a time.
  TableFile(const Database& database, rocksdb::ColumnFamilyHandle* family);
  TableFile(const TableFile&) = delete;
  TableFile& operator=(const TableFile&) = delete;
  /// Leaves no file, unless it was taken in.
  ~TableFile();

  /// Adds the value with its checksum.
  void put(std::string_view key, std::string_view value);
  void erase(std::string_view key);
  /// The one atomic step. It is durable on return.
  void ingest();

  /// Removes what a crash has left of the family's file.
  static void remove(const Database& database, rocksdb::ColumnFamilyHandle* family);

 private:
  const Database* database_;
  rocksdb::ColumnFamilyHandle* family_;
  rocksdb::SstFileWriter writer_;
  std::string sealed_;
};

}  // namespace stillwell::detail::rocks
