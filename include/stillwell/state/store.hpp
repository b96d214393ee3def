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

#include "stillwell/core/any_operator.hpp"
#include "stillwell/core/archive.hpp"
#include "stillwell/core/buffer.hpp"

namespace stillwell {

/// A store maps (bucket, key) to bytes. A bucket is one table's share of one shard.
struct Bucket {
  std::uint32_t table = 0;
  std::uint32_t shard = 0;

  auto operator<=>(const Bucket&) const = default;
};

/// A key's new value, or its deletion.
struct Change {
  std::string_view key;
  std::optional<std::string_view> value;
};

/// What one commit changes in one bucket. A key appears at most once.
class Changes {
 public:
  explicit Changes(Bucket bucket) : bucket_(bucket) {}

  void put(std::string_view key, std::string_view value) {
    detail::append_text_with_length(bytes_, key);
    detail::append_length(bytes_, value.size() + 1);
    bytes_.append(value);
  }
  void erase(std::string_view key) {
    detail::append_text_with_length(bytes_, key);
    detail::append_length(bytes_, 0);
  }

  void add(const Change& change) {
    change.value ? put(change.key, *change.value) : erase(change.key);
  }

  void reserve(std::size_t bytes) { bytes_.reserve(bytes); }

  [[nodiscard]] Bucket bucket() const { return bucket_; }
  [[nodiscard]] std::string_view bytes() const { return bytes_.view(); }

  /// Reads the next change from what `bytes` gave.
  static Change read(detail::ByteReader& in) {
    const std::string_view key = in.take_text();
    const std::uint64_t length = in.take_length();
    if (length == 0) return {key, std::nullopt};
    return {key, in.take(length - 1)};
  }

 private:
  Bucket bucket_;
  detail::Buffer bytes_;
};

/// Calls `visit` with each change in what `Changes::bytes` gave.
template <class Visit>
void for_each_change(std::string_view bytes, const Visit& visit) {
  for (detail::ByteReader in{bytes}; !in.done();) visit(Changes::read(in));
}

struct Lookup {
  Bucket bucket;
  std::string_view key;
};

/// What one commit did to a key.
struct Version {
  std::uint64_t commit = 0;
  /// By the wall clock.
  Time time = kNoTime;
  /// Nothing if it deleted the key.
  std::optional<std::string> value{};
};

/// Asks for a page of a table's keys, over all its shards.
struct KeySearch {
  std::uint32_t table = 0;
  /// How many columns a key has.
  std::size_t columns = 1;
  /// The texts of a key's first columns, of which the last need only start so.
  std::vector<std::string> prefix{};
  /// The last key of the page before.
  std::optional<std::string> after{};
  std::size_t limit = 1;
  /// It is called now and then, and may throw to end the search.
  std::function<void()> check = [] {};
};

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
  virtual void get(std::span<const Lookup> wanted, const Found& visit) const = 0;
  /// Visits each key of the bucket once, in no set order.
  virtual void scan(Bucket bucket, const Visitor& visit) const = 0;
  /// The first keys that match, in an order that each kind of store keeps to.
  [[nodiscard]] virtual std::vector<std::string> keys(const KeySearch& search) const = 0;
  /// The key's changes in the commits that are retained, oldest first.
  [[nodiscard]] virtual std::vector<Version> history(const Lookup& wanted) const = 0;
};

/// A store retains at least the latest commits that are within all of these limits.
struct Retention {
  static constexpr std::uint64_t kCommits = 10'000;

  /// Back from the newest commit.
  Duration span{};
  std::uint64_t bytes = 0;

  /// Whether a commit is retained, given how many come after it, and its and their bytes.
  [[nodiscard]] bool keeps(Duration age, std::uint64_t later, std::uint64_t total) const {
    return age < span && later < kCommits && total <= bytes;
  }
};

/// Stages' operators, by the tables of their states.
using Operators = std::map<std::uint32_t, AnyOperator>;

/// Where commits go. One thread at a time may call `commit`; any thread may call the rest.
class Store {
 public:
  virtual ~Store() = default;

  /// Applies all the changes or none, and returns once they would survive a loss of power. A bucket
  /// appears at most once. After a throw the outcome is unknown until the store is opened again.
  virtual void commit(std::span<const Changes> changes) = 0;
  [[nodiscard]] virtual std::unique_ptr<Snapshot> snapshot() const = 0;
  /// The same for a reader of keys that no commit changes meanwhile. Each read may show any commit
  /// from the present one on, so it need hold nothing open.
  [[nodiscard]] virtual std::unique_ptr<Snapshot> glance() const { return snapshot(); }

  /// For the commits from now on: the history to keep, which is otherwise none, and the operators,
  /// for a store that shows derived values. No commit may be on its way.
  virtual void prepare(const Retention& retention, const Operators& operators) = 0;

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

namespace detail {

/// A location as messages may give it: with no password.
std::string store_name(const std::string& location);

}  // namespace detail

}  // namespace stillwell
