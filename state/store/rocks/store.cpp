#include "state/store/rocks/store.hpp"

#include <algorithm>
#include <chrono>
#include <future>
#include <mutex>
#include <thread>
#include <utility>

#include <unistd.h>

#include <fmt/format.h>

#include "state/store/rocks/append.hpp"
#include "state/store/rocks/fold.hpp"
#include "state/store/rocks/marker.hpp"
#include "state/store/rocks/table_file.hpp"
#include "stillwell/core/error.hpp"

namespace stillwell::detail::rocks {
namespace {

constexpr std::uint64_t kMiB = std::uint64_t{1} << 20;

/// Opening RocksDB for writing modifies its files, so the database is read-only until the first
/// commit. A run that is rejected, or that commits nothing, leaves the store unchanged.
class RocksStore final : public Store {
 public:
  RocksStore(const std::filesystem::path& folder, const StoreOptions& options, rocksdb::Env* files)
      : folder_(folder), options_(options), files_(files), marker_(folder) {
    open(Marker::read(folder));
    commit_ = log_->newest();
    backlog_ = log_->backlog();
    live_bytes_ = database_->files(database_->entries()).largest_run;
  }
  RocksStore(const RocksStore&) = delete;
  RocksStore& operator=(const RocksStore&) = delete;

  ~RocksStore() override {
    try {
      RocksStore::finish();
    } catch (const std::exception&) {
      return;  // The next writer finishes the remaining work.
    }
  }

  void finish() override {
    // A forked child must not write to its parent's store.
    if (process_ != ::getpid()) return;
    const bool had_failed = std::exchange(failed_, true);
    // Folding a large state would delay the exit for too long.
    cancelled_ = std::max(live_bytes_.load(), largest_commit_) > 64 * kMiB;
    if (background_.valid()) background_.get();
    if (has_written_ && !had_failed) {
      renew_writer_lock(true);
      marker_.sync();
      compact_on_close();
    }
    cancelled_ = false;
    backlog_ = log_->backlog();
    failed_ = had_failed;
  }

  void commit(std::span<const Changes> changes) override {
    if (process_ != ::getpid()) database_->fail("it was opened before a fork");
    if (failed_) database_->fail("an earlier commit failed; open the store again");
    failed_ = true;
    const bool has_many_small_files = !std::exchange(has_written_, true) && start_writing();
    Header header = append(*database_, commit_ + 1, changes);
    renew_writer_lock(true);
    marker_.record(++commit_);
    backlog_.add(header);
    largest_commit_ = std::max(largest_commit_, backlog_.largest_commit);
    {
      const std::scoped_lock lock{mutex_};
      log_->append(std::move(header));
    }
    work_in_background(has_many_small_files || has_backlog(1));
    failed_ = false;
  }

  // Writes to deleted files that are still open succeed, so deletion needs an explicit check.
  void renew_writer_lock(bool /*is_required*/) override {
    if (marker_.is_deleted()) throw StoreError(name() + " was deleted while it was in use");
  }

  void prepare(const Retention& retention, const Operators& /*operators*/) override {
    const std::scoped_lock lock{mutex_};
    retention_ = retention;
  }

  [[nodiscard]] std::unique_ptr<Snapshot> snapshot() const override { return view(); }
  [[nodiscard]] std::string name() const override { return "store " + folder_.string(); }
  [[nodiscard]] std::string identity() const override { return rocks::identity(folder_); }
  [[nodiscard]] std::uint64_t folds() const override { return folds_; }

 private:
  void open_as(Database::Mode mode, std::uint64_t recorded) {
    database_.reset();
    database_ = std::make_shared<Database>(folder_, mode, files_);
    log_ = read_log(*database_, recorded);
  }

  // A commit newer than the marker's may never have been synced. Opening for writing copies the
  // commit to new files and syncs them, which must happen before any of its output is published.
  void open(std::uint64_t recorded) {
    if (recorded == 0) {
      open_as(Database::Mode::Create, recorded);
    } else if (!open_strict(recorded) || log_->newest() > recorded) {
      open_as(Database::Mode::Repair, recorded);
    }
    if (log_->newest() > recorded) marker_.record(log_->newest());
  }

  /// Returns false if a power loss tore the last write. Throws if a recorded commit is lost.
  bool open_strict(std::uint64_t recorded) {
    try {
      open_as(Database::Mode::Read, recorded);
      return true;
    } catch (const StoreError& damage) {
      try {
        open_as(Database::Mode::Inspect, recorded);
      } catch (const StoreError&) {
        throw StoreError(damage.what());
      }
      return false;
    }
  }

  [[nodiscard]] std::unique_ptr<View> view() const {
    if (process_ != ::getpid()) database_->fail("it was opened before a fork");
    const std::scoped_lock lock{mutex_};
    return std::make_unique<View>(database_, log_);
  }

  [[nodiscard]] Retention retention() const {
    const std::scoped_lock lock{mutex_};
    return retention_;
  }

  /// Opens the database for writing. True if the log has too many small files (one per short run).
  bool start_writing() {
    if (database_->is_reader()) {
      auto writer = std::make_shared<const Database>(folder_, Database::Mode::Write, files_);
      if (read_log(*writer, 0)->newest() != commit_) {
        writer->fail("its files changed while it was open");
      }
      const std::scoped_lock lock{mutex_};
      database_ = std::move(writer);
    }
    TableFile::remove(*database_, database_->log());
    TableFile::remove(*database_, database_->entries());
    // Fold now if runs keep exiting before their folds finish, or the log would grow without bound.
    // A single such run leaves two folds' worth of backlog, each of which may end in a large
    // commit.
    constexpr std::size_t kMaxSmallFiles = 32;
    const auto small_files = [&] { return database_->files(database_->log()).small; };
    if ((has_backlog(4) && backlog_.bytes > 4 * backlog_.largest_commit) ||
        small_files() > 2 * kMaxSmallFiles) {
      backlog_ = {};
      fold_now(view());
    }
    return small_files() > kMaxSmallFiles;
  }

  /// Whether the backlog is enough for `folds` folds. A fold's cost is proportional to the size of
  /// the live state, so the threshold is a multiple of that size.
  [[nodiscard]] bool has_backlog(std::uint64_t folds) const {
    const std::uint64_t live = std::max(live_bytes_.load(), backlog_.largest_commit);
    const std::uint64_t most = std::min(options_.fold_after_bytes, std::max(16 * kMiB, 8 * live));
    return backlog_.bytes / folds >= most || exceeds_index_limit(backlog_.changes / folds) ||
           backlog_.buckets / folds >= options_.fold_after_records;
  }

  /// Bounds the log's index. A rarely searched log may grow longer, so that it folds less often.
  [[nodiscard]] bool exceeds_index_limit(std::uint64_t changes) const {
    constexpr std::uint64_t kMaxChanges = 4'000'000;
    if (changes < kMaxChanges) return false;
    const std::scoped_lock lock{mutex_};
    return changes >= 3 * kMaxChanges || log_->indexed() >= kMaxChanges / 2;
  }

  /// If the last fold is still running when the next is due, commits wait for it.
  void work_in_background(bool fold_is_due) {
    if (background_.valid()) {
      if (!fold_is_due && background_.wait_for(Duration{}) != std::future_status::ready) return;
      background_.get();
    }
    if (fold_is_due) {
      backlog_ = {};
      background_ = std::async(std::launch::async,
                               [this, all = view()]() mutable { fold_now(std::move(all)); });
    } else if (unpurged_ > 0 && retired_.expired()) {
      background_ = std::async(std::launch::async, [this] { purge(); });
    }
  }

  void fold_now(std::unique_ptr<View> all) {
    purge();
    const std::uint64_t folded = all->commit();
    const std::uint64_t first_retained = all->first_retained(retention());
    if (!fold(std::move(all), cancelled_)) return;
    {
      // A view must never pair the old log with a database whose records are already deleted.
      const std::scoped_lock lock{mutex_};
      delete_records(*database_, first_retained);
      retired_ = std::exchange(log_, log_->after(folded));
    }
    unpurged_ = folded;
    if (retired_.expired()) purge();

    // RocksDB compacts `entries` by itself, unless every run exits before the compaction starts.
    constexpr std::size_t kMaxRuns = 14;
    if (database_->files(database_->entries()).runs > kMaxRuns) merge_entries(*database_);
    live_bytes_ = database_->files(database_->entries()).largest_run;
    ++folds_;
  }

  void purge() {
    if (unpurged_ > 0) purge_records(*database_, std::exchange(unpurged_, 0));
  }

  /// Compacts to one entry per key, so that the size and load time depend only on the state.
  /// Skipped unless enough was written since the last compaction to amortise the cost.
  void compact_on_close() {
    constexpr std::uint64_t kMinSurplus = std::uint64_t{64} << 10;
    const Files entries = database_->files(database_->entries());
    const std::uint64_t surplus =
        entries.bytes - entries.largest_run + backlog_.bytes + (kRecordOverhead * backlog_.buckets);
    if (!cancelled_ && surplus >= std::max(kMinSurplus, entries.largest_run / 4)) {
      if (backlog_.buckets > 0) fold_now(view());
      merge_entries(*database_);
    }
    purge();
  }

  std::filesystem::path folder_;
  StoreOptions options_;
  rocksdb::Env* files_;
  Marker marker_;
  pid_t process_ = ::getpid();

  /// Guards the next three members, so that no commit is added to a log that is being replaced.
  mutable std::mutex mutex_;
  std::shared_ptr<const Database> database_;
  std::shared_ptr<Log> log_;
  Retention retention_;

  // Used only by the committing thread.
  std::uint64_t commit_ = 0;
  /// The commits that no fold has started on.
  Backlog backlog_;
  std::uint64_t largest_commit_ = 0;
  bool has_written_ = false;
  bool failed_ = false;
  std::future<void> background_;

  // Owned by the background task while it runs. Purging waits until all views of the `retired_` log
  // are released, or at most until the next fold.
  std::uint64_t unpurged_ = 0;
  std::weak_ptr<Log> retired_;

  /// The approximate size of the folded state.
  std::atomic<std::uint64_t> live_bytes_ = 0;
  std::atomic<std::uint64_t> folds_ = 0;
  /// Tells a running fold to stop and leave its work to the next writer.
  std::atomic<bool> cancelled_ = false;
};

std::filesystem::path folder_of(const std::string& location) {
  if (location.empty()) throw UsageError("a store needs the name of a folder");
  // Absolute, since files are made in it later, when the process may have changed its folder.
  return std::filesystem::absolute(location);
}

}  // namespace

std::string identity(const std::string& location) {
  const std::optional<FileStatus> folder = File::status(location);
  if (!folder) throw UsageError("there is no store at " + location);
  return fmt::format("{}-{}", folder->device, folder->inode);
}

std::shared_ptr<Store> open_store(const std::string& location, const StoreOptions& options) {
  return open_store_on(rocksdb::Env::Default(), location, options);
}

std::shared_ptr<Store> open_store_on(rocksdb::Env* files, const std::string& location,
                                     const StoreOptions& options) {
  // A forked child's copy is never destroyed: that would unlock the folder, and wait for threads.
  return {new RocksStore{folder_of(location), options, files},
          [process = ::getpid()](const RocksStore* store) {
            if (process == ::getpid()) delete store;
          }};
}

std::unique_ptr<Snapshot> open_snapshot(const std::string& location) {
  const std::filesystem::path folder = folder_of(location);
  // A writer may delete a file between our listing it and opening it. That shows as a failure or
  // as a missing commit, which a retry clears. Real damage persists.
  constexpr int kAttempts = 20;
  for (int attempt = 1;; ++attempt) {
    const std::uint64_t recorded = Marker::read(folder);
    try {
      const auto database = std::make_shared<Database>(folder, Database::Mode::Read);
      return std::make_unique<View>(database, read_log(*database, recorded));
    } catch (const StoreError&) {
      if (attempt == kAttempts) throw;
      std::this_thread::sleep_for(std::chrono::milliseconds{attempt});
    }
  }
}

}  // namespace stillwell::detail::rocks
