#pragma once

#include <rocksdb/env.h>

#include "state/format/changes.hpp"

namespace stillwell::detail::rocks {

std::shared_ptr<Store> open_store(const std::string& location, const StoreOptions& options);
/// Like `open_store`, but accesses RocksDB's files through `files`, which must outlive the store.
std::shared_ptr<Store> open_store_on(rocksdb::Env* files, const std::string& location,
                                     const StoreOptions& options);
std::unique_ptr<Snapshot> open_snapshot(const std::string& location);
/// The folder's device and inode, so that every path to a store gives the same identity.
std::string identity(const std::string& location);

}  // namespace stillwell::detail::rocks
