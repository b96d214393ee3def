#pragma once

#include <atomic>
#include <compare>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "stillwell/core/time.hpp"

namespace stillwell {

namespace detail {
class Changes;
struct Bucket;
struct EntryKey;
struct KeySearch;
struct Operators;
struct Retention;
struct Version;
}  // namespace detail

/// A read-only view of a store at one commit. Later commits do not change it, and it may outlive
/// its `Store`. Corruption throws `StoreError`, and never yields a wrong value. It is safe for
/// concurrent use.
class Snapshot {
 public:
  /// The views are valid during the call.
  using Visitor = std::function<void(std::string_view key, std::string_view value)>;
  using Found = std::function<void(std::size_t index, std::string_view value)>;

  virtual ~Snapshot() = default;

  /// Commits are numbered from 1. An empty store is at 0.
  [[nodiscard]] virtual std::uint64_t commit() const = 0;
  /// Calls `visit` for each key that exists, with its index in `wanted`, in unspecified order.
  virtual void get(std::span<const detail::EntryKey> wanted, const Found& visit) const = 0;
  /// Visits each key of the bucket once, in unspecified order.
  virtual void scan(detail::Bucket bucket, const Visitor& visit) const = 0;
  /// Returns the first matching keys, in an order that is fixed for each kind of store.
  [[nodiscard]] virtual std::vector<std::string> keys(const detail::KeySearch& search) const = 0;
  /// The key's changes in the commits that are retained, oldest first.
  [[nodiscard]] virtual std::vector<detail::Version> history(
      const detail::EntryKey& wanted) const = 0;
};

/// Storage for commits. One thread at a time may call `commit`; any thread may call the rest.
class Store {
 public:
  virtual ~Store() = default;

  /// Applies the changes atomically, and returns once they would survive a power loss. Each bucket
  /// may appear at most once. After an exception, the outcome is unknown until the store is
  /// reopened.
  virtual void commit(std::span<const detail::Changes> changes) = 0;
  [[nodiscard]] virtual std::unique_ptr<Snapshot> snapshot() const = 0;
  /// Like `snapshot`, but each read may see the current commit or any later one, so the store need
  /// not pin a version. Use it only for keys that no concurrent commit changes.
  [[nodiscard]] virtual std::unique_ptr<Snapshot> read_latest() const { return snapshot(); }

  /// Configures later commits: how much history to retain (by default none), and the operators, for
  /// a store that shows derived values. No commit may be in progress.
  virtual void prepare(const detail::Retention& retention, const detail::Operators& operators) = 0;

  /// Reacquires the writer's lock if it was lost with the connection. The committing thread calls
  /// this between commits. Throws `StoreError` if another writer has had the store meanwhile, or if
  /// `is_required` is set and the lock cannot be reacquired.
  virtual void renew_writer_lock(bool /*is_required*/) {}

  /// Stops background work after the last commit, and throws if that work failed or found
  /// corruption. All commits are durable either way. The destructor does the same, but cannot
  /// throw.
  virtual void finish() {}

  /// The name used in messages.
  [[nodiscard]] virtual std::string name() const = 0;
  /// A file name through which commands find the pipeline that has this store open, or empty.
  [[nodiscard]] virtual std::string identity() const { return {}; }
  /// The maximum key length in bytes, if the store has its own limit.
  [[nodiscard]] virtual std::optional<std::size_t> longest_key() const { return std::nullopt; }

  /// The number of folds (compactions of the commit log) since the store was opened.
  [[nodiscard]] virtual std::uint64_t folds() const { return 0; }

  /// A pipeline claims its store for its lifetime. Returns false if the store is already claimed.
  [[nodiscard]] bool claim() { return !claimed_.exchange(true); }
  void release() { claimed_ = false; }

 private:
  std::atomic<bool> claimed_ = false;
};

struct StoreOptions {
  /// A fold (a compaction of the commit log) starts when this many bytes or records have been
  /// committed since the last fold. Commits block at twice the threshold, so these settings bound
  /// the store's size and the time to open it.
  std::uint64_t fold_after_bytes = std::uint64_t{256} << 20;
  std::uint64_t fold_after_records = 32'768;
  /// How long a commit or a read keeps trying to reconnect to an unreachable server.
  Duration reconnect_for = std::chrono::minutes{1};
};

/// Returns an in-memory store, whose contents are lost when it is destroyed.
std::shared_ptr<Store> memory_store();

/// Opens a store for writing, and creates it if needed. `location` is a folder, for RocksDB, or a
/// `postgresql://` URL. Throws `StoreError` immediately if another writer has the store open.
std::shared_ptr<Store> open_store(const std::string& location, const StoreOptions& options = {});

/// Opens the newest commit of a store. This writes nothing, and is safe while a writer is running.
/// For a group's store, the snapshot has the states and positions of all partitions.
std::unique_ptr<Snapshot> open_snapshot(const std::string& location);

}  // namespace stillwell
