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

/// The threads and files of one database, which it must outlive.
///
/// RocksDB's shared threads do not survive a fork, and a child's store would wait for them for
/// ever.
///
/// RocksDB is not told when a write to its log or its manifest fails. It would delete a table that
/// the manifest may yet name, or abort if another thread used that file. From then on the log, the
/// manifest and the files that they name stay as a kill would leave them, and `failure` says why.
class Environment final : public rocksdb::EnvWrapper {
 public:
  using EnvWrapper::EnvWrapper;

  /// No write counts unless this is OK after it.
  [[nodiscard]] rocksdb::Status failure() const;
  /// Makes a change to a log or a manifest, unless one has failed.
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
  /// It is written once, before `has_failed_`.
  std::string failure_;
  std::atomic<bool> has_failed_ = false;
  std::list<std::future<void>> jobs_;
};

/// Whether RocksDB keeps a log or a manifest under this name.
bool is_log_or_manifest(const std::string& path);

}  // namespace stillwell::detail::rocks
