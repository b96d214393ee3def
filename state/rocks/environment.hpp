#pragma once

#include <memory>

#include <rocksdb/env.h>

namespace stillwell::rocks {

/// `files`, with background threads of its own. RocksDB's shared ones do not survive a fork, and a
/// child's store would wait for them for ever. It must outlive its database.
std::unique_ptr<rocksdb::Env> with_own_threads(rocksdb::Env* files);

}  // namespace stillwell::rocks
