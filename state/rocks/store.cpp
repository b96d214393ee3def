#include <algorithm>
#include <array>
#include <chrono>
#include <future>
#include <mutex>
#include <thread>
#include <utility>

#include <rocksdb/write_batch.h>

#include "state/rocks/fold.hpp"
#include "state/rocks/marker.hpp"
#include "stillwell/core/checksum.hpp"

namespace stillwell {
namespace rocks {
namespace {

/// Opening RocksDB for writing changes its files. So the store is only read until its first commit,
/// and one that is refused, or has nothing to add, stays as it was.
class RocksStore final : public Store {
 public:
  RocksStore(const std::filesystem::path& folder, const StoreOptions& options)
      : folder_(folder), options_(options), marker_(folder) {
    const std::uint64_t noted = Marker::read(folder);
    database_ = std::make_shared<Database>(
        folder, noted == 0 ? Database::Mode::Create : Database::Mode::Read);
    {
      const View view{database_, noted};
      commit_ = view.commit();
      waiting_ = view.backlog();
    }
    // Neither runs that keep dying before their folds end, nor many short ones, each of which
    // leaves a table file, may make the log grow for ever.
    constexpr std::size_t kMostLogFiles = 32;
    if (has_waiting(2) || database_->table_files(database_->log()) > kMostLogFiles) {
      start_writing();
      fold_now();
      waiting_ = {};
    }
  }

  void commit(std::span<const Changes> changes) override {
    if (failed_) database_->fail("an earlier commit failed; open the store again");
    failed_ = true;
    start_writing();
    const Header header = append(changes);
    marker_.note(++commit_);
    waiting_.add(header);
    fold_if_due();
    failed_ = false;
  }

  [[nodiscard]] std::unique_ptr<Snapshot> snapshot() const override {
    const std::scoped_lock lock{mutex_};
    return std::make_unique<View>(database_);
  }
  [[nodiscard]] std::string name() const override { return "store " + folder_.string(); }
  [[nodiscard]] std::string location() const override { return folder_; }
  [[nodiscard]] std::uint64_t folds() const override { return folds_; }

 private:
  void start_writing() {
    if (!database_->is_reader()) return;
    auto writer = std::make_shared<const Database>(folder_, Database::Mode::Write);
    if (View{writer}.commit() != commit_) writer->fail("its files changed while it was open");
    const std::scoped_lock lock{mutex_};
    database_ = std::move(writer);
  }

  Header append(std::span<const Changes> all) {
    constexpr std::size_t kRecordOverhead = 64;
    Header header;
    for (const Changes& changes : all) {
      header.buckets.push_back(changes.bucket());
      header.bytes += changes.bytes().size();
    }
    rocksdb::WriteBatch batch{header.bytes + (kRecordOverhead * (all.size() + 1))};
    const auto put = [&](const std::string& key, std::string_view bytes) {
      const std::string sum = checksum(key, bytes);
      const rocksdb::Slice name{key};
      const std::array<rocksdb::Slice, 2> parts{bytes, sum};
      database_->check(batch.Put(database_->log(), {&name, 1}, {parts.data(), parts.size()}));
    };
    put(header_key(commit_ + 1), header.encode());
    for (const Changes& changes : all) {
      put(record_key(commit_ + 1, changes.bucket()), changes.bytes());
    }

    rocksdb::WriteOptions synced;
    synced.sync = true;
    database_->check(database_->db().Write(synced, &batch));
    return header;
  }

  [[nodiscard]] bool has_waiting(std::uint64_t folds) const {
    return waiting_.bytes / folds >= options_.fold_after_bytes ||
           waiting_.records / folds >= options_.fold_after_records;
  }

  /// If the last fold is still running when the next is due, commits wait for it.
  void fold_if_due() {
    const bool due = has_waiting(1);
    if (folding_.valid() && (due || folding_.wait_for(Duration{}) == std::future_status::ready)) {
      folding_.get();
    }
    if (!due) return;
    folding_ = std::async(std::launch::async, [this] { fold_now(); });
    waiting_ = {};
  }

  void fold_now() {
    fold(std::make_unique<View>(database_));
    ++folds_;
  }

  std::filesystem::path folder_;
  StoreOptions options_;
  Marker marker_;
  /// Guards `database_` against its one change.
  mutable std::mutex mutex_;
  std::shared_ptr<const Database> database_;
  std::uint64_t commit_ = 0;
  /// What no fold has started on.
  Backlog waiting_;
  bool failed_ = false;
  std::atomic<std::uint64_t> folds_ = 0;
  /// Last, since destroying it waits for the fold.
  std::future<void> folding_;
};

std::filesystem::path folder_of(const std::string& location) {
  if (location.empty()) throw UsageError("a store needs the name of a folder");
  // Only the scheme is shown: the rest of a URL may hold a password.
  if (const std::size_t end = location.find("://"); end != std::string::npos) {
    throw UsageError("a store is a folder; there is no store for " + location.substr(0, end + 3));
  }
  // Absolute, since files are made in it later, when the process may have changed its folder.
  return std::filesystem::absolute(location);
}

}  // namespace
}  // namespace rocks

std::shared_ptr<Store> open_store(const std::string& location, const StoreOptions& options) {
  return std::make_shared<rocks::RocksStore>(rocks::folder_of(location), options);
}

std::unique_ptr<Snapshot> open_snapshot(const std::string& location) {
  const std::filesystem::path folder = rocks::folder_of(location);
  // A writer may delete a file between our listing it and opening it. That shows as a failure or
  // as a missing commit, and is gone at the next attempt. Damage is not.
  constexpr int kAttempts = 20;
  for (int attempt = 1;; ++attempt) {
    const std::uint64_t noted = rocks::Marker::read(folder);
    try {
      return std::make_unique<rocks::View>(
          std::make_shared<rocks::Database>(folder, rocks::Database::Mode::Read), noted);
    } catch (const StoreError&) {
      if (attempt == kAttempts) throw;
      std::this_thread::sleep_for(std::chrono::milliseconds{attempt});
    }
  }
}

}  // namespace stillwell
