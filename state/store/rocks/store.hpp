#pragma once

#include <rocksdb/env.h>

#include "state/format/changes.hpp"

namespace stillwell::detail::rocks {

std::shared_ptr<Store> open_store(const std::string& location, const StoreOptions& options);
/// The same, with RocksDB's files reached through `files`, which must outlive the store.
std::shared_ptr<Store> open_store_on(rocksdb::Env* files, const std::string& location,
                                     const StoreOptions& options);
std::unique_ptr<Snapshot> open_snapshot(const std::string& location);
/// That of the folder itself, so any path to it gives the same.
std::string identity(const std::string& location);

}  // namespace stillwell::detail::rocks
