# RocksDB's own package file asks for the headers of every compression library, which the shared
# library does not need. Debian's static library is not position-independent.
find_path(SharedRocksDB_INCLUDE_DIR rocksdb/db.h)
find_library(SharedRocksDB_LIBRARY rocksdb)

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(SharedRocksDB
  REQUIRED_VARS SharedRocksDB_LIBRARY SharedRocksDB_INCLUDE_DIR)

if(SharedRocksDB_FOUND AND NOT TARGET SharedRocksDB::rocksdb)
  add_library(SharedRocksDB::rocksdb UNKNOWN IMPORTED)
  set_target_properties(SharedRocksDB::rocksdb PROPERTIES
    IMPORTED_LOCATION ${SharedRocksDB_LIBRARY}
    INTERFACE_INCLUDE_DIRECTORIES ${SharedRocksDB_INCLUDE_DIR})
endif()
