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

/// Opening RocksDB for writing changes its files. So the store is only read until its first commit,
/// and one that is refused, or has nothing to add, stays as it was.
class RocksStore final : public Store {
 public:
  RocksStore(const std::filesystem::path& folder, const StoreOptions& options, rocksdb::Env* files)
      : folder_(folder), options_(options), files_(files), marker_(folder) {
    open(Marker::read(folder));
    commit_ = log_->newest();
    waiting_ = log_->backlog();
    live_bytes_ = database_->files(database_->entries()).largest_run;
  }
  RocksStore(const RocksStore&) = delete;
  RocksStore& operator=(const RocksStore&) = delete;

  ~RocksStore() override {
    try {
      RocksStore::finish();
    } catch (const std::exception&) {
      return;  // The next writer takes up what is left.
    }
  }

  void finish() override {
    // A forked child's copy may not write beside its parent.
    if (process_ != ::getpid()) return;
    const bool had_failed = std::exchange(failed_, true);
    give_up_ = is_large();
    if (background_.valid()) background_.get();
    if (has_written_ && !had_failed) {
      keep_claim(true);
      marker_.sync();
      tidy();
    }
    give_up_ = false;
    waiting_ = log_->backlog();
    failed_ = had_failed;
  }

  void commit(std::span<const Changes> changes) override {
    if (process_ != ::getpid()) database_->fail("it was opened before a fork");
    if (failed_) database_->fail("an earlier commit failed; open the store again");
    failed_ = true;
    const bool has_crumbs = !std::exchange(has_written_, true) && start_writing();
    Header header = append(*database_, commit_ + 1, changes);
    keep_claim(true);
    marker_.note(++commit_);
    waiting_.add(header);
    largest_commit_ = std::max(largest_commit_, waiting_.largest_commit);
    {
      const std::scoped_lock lock{mutex_};
      log_->append(std::move(header));
    }
    work_in_background(has_crumbs || has_waiting(1));
    failed_ = false;
  }

  // Open files can still be written once they are deleted, so no write would show it.
  void keep_claim(bool /*must*/) override {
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
  void open_as(Database::Mode mode, std::uint64_t noted) {
    database_.reset();
    database_ = std::make_shared<Database>(folder_, mode, files_);
    log_ = read_log(*database_, noted);
  }

  // A commit past the noted one may have been written and never synced. Opening for writing puts
  // it in new files and syncs those, which must come before anything is published on its account.
  void open(std::uint64_t noted) {
    if (noted == 0) {
      open_as(Database::Mode::Create, noted);
    } else if (!open_whole(noted) || log_->newest() > noted) {
      open_as(Database::Mode::Mend, noted);
    }
    if (log_->newest() > noted) marker_.note(log_->newest());
  }

  /// False if a loss of power has torn the last write. Throws if any noted commit is lost.
  bool open_whole(std::uint64_t noted) {
    try {
      open_as(Database::Mode::Read, noted);
      return true;
    } catch (const StoreError& damage) {
      try {
        open_as(Database::Mode::Inspect, noted);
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

  /// True if the log has too many small files, of which each short run leaves one.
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
    // Runs that keep ending before their folds do may not make the log grow for ever. One such run
    // leaves two folds' worth, each of which may end with a large commit.
    constexpr std::size_t kMostSmallFiles = 32;
    const auto small_files = [&] { return database_->files(database_->log()).small; };
    if ((has_waiting(4) && waiting_.bytes > 4 * waiting_.largest_commit) ||
        small_files() > 2 * kMostSmallFiles) {
      waiting_ = {};
      fold_now(view());
    }
    return small_files() > kMostSmallFiles;
  }

  /// Whether so many folds' worth is waiting. A fold costs about as much as the live state is
  /// large, so it is due after a multiple of that.
  [[nodiscard]] bool has_waiting(std::uint64_t folds) const {
    const std::uint64_t live = std::max(live_bytes_.load(), waiting_.largest_commit);
    const std::uint64_t most = std::min(options_.fold_after_bytes, std::max(16 * kMiB, 8 * live));
    return waiting_.bytes / folds >= most || is_much_to_index(waiting_.changes / folds) ||
           waiting_.buckets / folds >= options_.fold_after_records;
  }

  /// This bounds the log's index. A log that is hardly searched may grow longer, to fold less
  /// often.
  [[nodiscard]] bool is_much_to_index(std::uint64_t changes) const {
    constexpr std::uint64_t kMostChanges = 4'000'000;
    if (changes < kMostChanges) return false;
    const std::scoped_lock lock{mutex_};
    return changes >= 3 * kMostChanges || log_->indexed() >= kMostChanges / 2;
  }

  /// If the last fold is still running when the next is due, commits wait for it.
  void work_in_background(bool fold_is_due) {
    if (background_.valid()) {
      if (!fold_is_due && background_.wait_for(Duration{}) != std::future_status::ready) return;
      background_.get();
    }
    if (fold_is_due) {
      waiting_ = {};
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
    if (!fold(std::move(all), give_up_)) return;
    {
      // No view may get the old log together with a database that has lost its records.
      const std::scoped_lock lock{mutex_};
      delete_records(*database_, first_retained);
      retired_ = std::exchange(log_, log_->after(folded));
    }
    unpurged_ = folded;
    if (retired_.expired()) purge();

    // RocksDB merges the entries' files by itself, unless each run ends before it gets to them.
    constexpr std::size_t kMostRuns = 14;
    if (database_->files(database_->entries()).runs > kMostRuns) merge_entries(*database_);
    live_bytes_ = database_->files(database_->entries()).largest_run;
    ++folds_;
  }

  void purge() {
    if (unpurged_ > 0) purge_records(*database_, std::exchange(unpurged_, 0));
  }

  /// Whether a fold would hold up an exit for long.
  [[nodiscard]] bool is_large() const {
    return std::max(live_bytes_.load(), largest_commit_) > 64 * kMiB;
  }

  /// Leaves each key once, so that the size and the time to load depend on the state alone. It must
  /// be paid for by what was written since the last time.
  void tidy() {
    constexpr std::uint64_t kLeastSurplus = std::uint64_t{64} << 10;
    const Files entries = database_->files(database_->entries());
    const std::uint64_t surplus =
        entries.bytes - entries.largest_run + waiting_.bytes + (kRecordOverhead * waiting_.buckets);
    if (!give_up_ && surplus >= std::max(kLeastSurplus, entries.largest_run / 4)) {
      if (waiting_.buckets > 0) fold_now(view());
      merge_entries(*database_);
    }
    purge();
  }

  std::filesystem::path folder_;
  StoreOptions options_;
  rocksdb::Env* files_;
  Marker marker_;
  pid_t process_ = ::getpid();

  /// Guards these three, and keeps a commit from going to a log that is being replaced.
  mutable std::mutex mutex_;
  std::shared_ptr<const Database> database_;
  std::shared_ptr<Log> log_;
  Retention retention_;

  // The committing thread's.
  std::uint64_t commit_ = 0;
  /// What no fold has started on.
  Backlog waiting_;
  std::uint64_t largest_commit_ = 0;
  bool has_written_ = false;
  bool failed_ = false;
  std::future<void> background_;

  // The background's, while it runs. Purging waits until the views of the `retired_` log have
  // gone, but no longer than until the next fold.
  std::uint64_t unpurged_ = 0;
  std::weak_ptr<Log> retired_;

  /// About the size of the folded state.
  std::atomic<std::uint64_t> live_bytes_ = 0;
  std::atomic<std::uint64_t> folds_ = 0;
  /// Tells a fold to end at once, and leave its work to the next writer.
  std::atomic<bool> give_up_ = false;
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
  // as a missing commit, and is gone at the next attempt. Damage is not.
  constexpr int kAttempts = 20;
  for (int attempt = 1;; ++attempt) {
    const std::uint64_t noted = Marker::read(folder);
    try {
      const auto database = std::make_shared<Database>(folder, Database::Mode::Read);
      return std::make_unique<View>(database, read_log(*database, noted));
    } catch (const StoreError&) {
      if (attempt == kAttempts) throw;
      std::this_thread::sleep_for(std::chrono::milliseconds{attempt});
    }
  }
}

}  // namespace stillwell::detail::rocks
