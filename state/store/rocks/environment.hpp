#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <list>
#include <memory>
#include <mutex>
#include <string>

#include <rocksdb/env.h>

namespace stillwell::detail::rocks {

/// Provides the threads and file access of one database, and must outlive the database.
/// Threads are private because a forked child would wait forever for RocksDB's shared pool.
///
/// Failed writes to the write-ahead log or manifest are hidden from RocksDB, which would delete a
/// table that the manifest may still name, or abort if another thread was using the file. After a
/// failure, those files and their tables stay as a crash would leave them; see `failure`.
class Environment final : public rocksdb::EnvWrapper {
 public:
  using EnvWrapper::EnvWrapper;

  /// The first hidden failure. A write has succeeded only if this status is OK afterwards.
  [[nodiscard]] rocksdb::Status failure() const;
  /// Runs a write to the write-ahead log or manifest, unless an earlier one has failed.
  rocksdb::Status attempt(const std::function<rocksdb::Status()>& change);

  rocksdb::Status NewWritableFile(const std::string& path,
                                  std::unique_ptr<rocksdb::WritableFile>* file,
                                  const rocksdb::EnvOptions& options) override;
  rocksdb::Status DeleteFile(const std::string& path) override;
  rocksdb::Status RenameFile(const std::string& from, const std::string& to) override;

  // RocksDB limits its own jobs to a few at a time, so each can simply have a thread.
  void Schedule(void (*job)(void*), void* argument, Priority priority, void* tag,
                void (*cancel)(void*)) override;
  int UnSchedule(void* /*tag*/, Priority /*priority*/) override { return 0; }
  void SetBackgroundThreads(int /*count*/, Priority /*priority*/) override {}
  void IncBackgroundThreadsIfNeeded(int /*count*/, Priority /*priority*/) override {}
  int GetBackgroundThreads(Priority priority) override { return priority == BOTTOM ? 0 : 1; }

 private:
  std::mutex mutex_;
  /// Written once, before `has_failed_` is set.
  std::string failure_;
  std::atomic<bool> has_failed_ = false;
  std::list<std::future<void>> jobs_;
};

bool is_log_or_manifest(const std::string& path);

}  // namespace stillwell::detail::rocks
