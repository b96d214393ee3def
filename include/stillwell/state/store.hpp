#pragma once

#include <atomic>
#include <compare>
#include <cstdint>
#include <functional>
#include <map>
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

/// A store as one commit left it. Later commits do not change it, and it may outlive its `Store`.
/// Damage is reported by `StoreError`, never as a wrong value. Several threads may read it at once.
class Snapshot {
 public:
  /// The views are valid during the call.
  using Visitor = std::function<void(std::string_view key, std::string_view value)>;
  using Found = std::function<void(std::size_t index, std::string_view value)>;

  virtual ~Snapshot() = default;

  /// Commits are numbered from 1. An empty store is at 0.
  [[nodiscard]] virtual std::uint64_t commit() const = 0;
  /// Visits those of the keys that exist, by their places in `wanted`, in no set order.
  virtual void get(std::span<const detail::EntryKey> wanted, const Found& visit) const = 0;
  /// Visits each key of the bucket once, in no set order.
  virtual void scan(detail::Bucket bucket, const Visitor& visit) const = 0;
  /// The first keys that match, in an order that each kind of store keeps to.
  [[nodiscard]] virtual std::vector<std::string> keys(const detail::KeySearch& search) const = 0;
  /// The key's changes in the commits that are retained, oldest first.
  [[nodiscard]] virtual std::vector<detail::Version> history(
      const detail::EntryKey& wanted) const = 0;
};

/// Where commits go. One thread at a time may call `commit`; any thread may call the rest.
class Store {
 public:
  virtual ~Store() = default;

  /// Applies all the changes or none, and returns once they would survive a loss of power. A bucket
  /// appears at most once. After a throw the outcome is unknown until the store is opened again.
  virtual void commit(std::span<const detail::Changes> changes) = 0;
  [[nodiscard]] virtual std::unique_ptr<Snapshot> snapshot() const = 0;
  /// The same for a reader of keys that no commit changes meanwhile. Each read may show any commit
  /// from the present one on, so it need hold nothing open.
  [[nodiscard]] virtual std::unique_ptr<Snapshot> read_latest() const { return snapshot(); }

  /// For the commits from now on: the history to keep, which is otherwise none, and the operators,
  /// for a store that shows derived values. No commit may be on its way.
  virtual void prepare(const detail::Retention& retention, const detail::Operators& operators) = 0;

  /// For the committing thread, between commits: takes back a writer's lock that was lost with its
  /// connection. Throws `StoreError` if another has had the store, or if it `must` and cannot.
  virtual void keep_claim(bool /*must*/) {}

  /// Ends its background work after the last commit, and throws if that work met damage or failed.
  /// Every commit is durable either way. The destructor does the same, but cannot throw.
  virtual void finish() {}

  /// What messages call it.
  [[nodiscard]] virtual std::string name() const = 0;
  /// A file name by which commands find the pipeline that has it open, or empty.
  [[nodiscard]] virtual std::string identity() const { return {}; }
  /// The most bytes that a key may have, if it has a limit of its own.
  [[nodiscard]] virtual std::optional<std::size_t> longest_key() const { return std::nullopt; }

  /// How many times old commits have been folded since it was opened.
  [[nodiscard]] virtual std::uint64_t folds() const { return 0; }

  /// A pipeline claims its store for as long as it lives. False if another has it.
  [[nodiscard]] bool claim() { return !claimed_.exchange(true); }
  void release() { claimed_ = false; }

 private:
  std::atomic<bool> claimed_ = false;
};

struct StoreOptions {
  /// A fold starts when either much has been committed since the last one. Commits wait while
  /// there is twice as much, so these bound the store's size and the time to open it.
  std::uint64_t fold_after_bytes = std::uint64_t{256} << 20;
  std::uint64_t fold_after_records = 32'768;
  /// For how long a commit or a read tries to reach a server that has gone.
  Duration reconnect_for = std::chrono::minutes{1};
};

/// A store that lasts as long as the object does.
std::shared_ptr<Store> memory_store();

/// Opens a store for writing, and makes it if it is new. The location is a folder, for RocksDB, or
/// a `postgresql://` URL. Throws `StoreError` at once if another writer has it.
std::shared_ptr<Store> open_store(const std::string& location, const StoreOptions& options = {});

/// The newest commit of a store. It writes nothing, and is safe beside a writer. For a group's
/// store, it has the states and positions of all partitions.
std::unique_ptr<Snapshot> open_snapshot(const std::string& location);

}  // namespace stillwell
