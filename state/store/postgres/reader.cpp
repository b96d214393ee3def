#include "state/store/postgres/reader.hpp"

#include <set>

#include <fmt/format.h>

#include "state/format/layout.hpp"
#include "state/format/packed_commit.hpp"
#include "state/store/key_page.hpp"
#include "state/store/postgres/group.hpp"
#include "state/store/postgres/schema.hpp"
#include "state/store/union_snapshot.hpp"

namespace stillwell::detail::postgres {
namespace {

/// A snapshot that queries the tables over a connection that its subclass supplies.
class Reader : public Snapshot {
 public:
  [[nodiscard]] std::uint64_t commit() const override { return commit_; }

  void get(std::span<const EntryKey> wanted, const Found& visit) const override {
    constexpr std::size_t kKeysPerQuery = 16'384;
    std::map<std::uint32_t, std::vector<std::size_t>> by_table;
    for (std::size_t i = 0; i < wanted.size(); ++i) by_table[wanted[i].bucket.table].push_back(i);
    for (auto& [table, all] : by_table) {
      const TableMapping& mapping = mapping_of(table);
      std::erase_if(all, [&](std::size_t i) { return !mapping.can_hold(wanted[i].key); });
      for (std::span<const std::size_t> rest{all}; !rest.empty();) {
        const auto places = rest.first(std::min(rest.size(), kKeysPerQuery));
        rest = rest.subspan(places.size());
        std::vector<Array> keys = mapping.key_arrays();
        for (const std::size_t i : places) mapping.push_key(wanted[i], keys);
        const Result found =
            execute([&](Connection& it) { return run(it, mapping.find(), table, keys); });
        for (int row = 0; row < found.rows(); ++row) {
          visit(places[found.count(row, found.columns() - 1) - 1], mapping.read(found, row).second);
        }
      }
    }
  }

  void scan(Bucket bucket, const Visitor& visit) const override {
    const TableMapping& mapping = mapping_of(bucket.table);
    const Result found = execute([&](Connection& it) {
      return it.run(mapping.scan(), {encode_integer(bucket.table), encode_integer(bucket.shard)});
    });
    for (int row = 0; row < found.rows(); ++row) {
      const auto [key, bytes] = mapping.read(found, row);
      visit(key, bytes);
    }
  }

  [[nodiscard]] std::vector<std::string> keys(const KeySearch& search) const override {
    const TableMapping& mapping = mapping_of(search.table);
    if (!mapping.can_search()) return scan_for_keys(*this, search);
    const auto sql = mapping.search(search);
    const Result found = execute([&](Connection& it) { return it.run(sql.first, sql.second); });
    std::vector<std::string> keys(static_cast<std::size_t>(found.rows()));
    for (int row = 0; std::string& key : keys) key = mapping.read_key(found, row++);
    return keys;
  }

  [[nodiscard]] std::vector<Version> history(const EntryKey& wanted) const override {
    const Result found = execute([&](Connection& it) {
      return it.run(fmt::format(
          "SELECT commit, time, changes FROM {}._history WHERE changes IS NOT NULL ORDER BY commit",
          quote_identifier(schema_)));
    });
    std::vector<Version> versions;
    for (int row = 0; row < found.rows(); ++row) {
      const Version version{found.count(row, 0), parse_time(found.bytes(row, 1)).value_or(kNoTime)};
      find_in_packed(found.bytes(row, 2), wanted, version, versions);
    }
    return versions;
  }

 protected:
  using Query = std::function<Result(Connection&)>;

  explicit Reader(std::string schema) : schema_(std::move(schema)) {}
  [[nodiscard]] virtual Result execute(const Query& query) const = 0;
  [[nodiscard]] virtual const TableMapping& mapping_of(std::uint32_t table) const {
    return catalog_->mapping(table);
  }

  std::string schema_;
  std::shared_ptr<const Catalog> catalog_;
  std::uint64_t commit_ = 0;
};

/// A read-only transaction, shared by the snapshots of all partitions of a group.
struct Session {
  explicit Session(std::shared_ptr<ConnectionPool> pool)
      : connections(std::move(pool)), connection(connections->acquire()) {
    connection->script("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
  }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() { connections->release(std::move(connection)); }

  std::shared_ptr<ConnectionPool> connections;
  std::unique_ptr<Connection> connection;
  std::mutex mutex;
};

class Transaction final : public Reader {
 public:
  Transaction(std::shared_ptr<Session> session, const Url& url, const Owner& owner)
      : Reader(url.schema), session_(std::move(session)), connection_(session_->connection.get()) {
    commit_ = owner.commit;
    catalog_ =
        std::make_shared<const Catalog>(url.schema, read_job(*connection_, url), Operators{});
  }

  void scan(Bucket bucket, const Visitor& visit) const override {
    Reader::scan(bucket, visit);
    if (!catalog_->stages().contains(bucket.table)) return;
    const UnshardedRows& all = unsharded_rows(bucket.table);
    const auto [first, end] = all.equal_range(bucket.shard);
    for (auto at = first; at != end; ++at) visit(at->second.first, at->second.second);
  }

 protected:
  [[nodiscard]] Result execute(const Query& query) const override {
    const std::scoped_lock lock{session_->mutex};
    return query(*connection_);
  }

  // Locks the table, and rejects one created after the transaction began, which would look empty.
  [[nodiscard]] const TableMapping& mapping_of(std::uint32_t table) const override {
    const TableMapping& mapping = catalog_->mapping(table);
    const std::scoped_lock lock{session_->mutex};
    if (!catalog_->stages().contains(table) || locked_.contains(table)) return mapping;
    connection_->script(fmt::format("SELECT FROM {} LIMIT 0", mapping.name()));
    if (connection_->run("SELECT FROM pg_class WHERE oid = to_regclass($1::text)", {mapping.name()})
            .rows() == 0) {
      throw StoreError(
          fmt::format("a changed job has replaced the table {} since commit {}. Read it again",
                      mapping.name(), commit_));
    }
    locked_.insert(table);
    return mapping;
  }

 private:
  /// Rows that have no `_shard` yet, keyed by the shard that each belongs to.
  using UnshardedRows = std::multimap<std::uint32_t, std::pair<std::string, std::string>>;

  const UnshardedRows& unsharded_rows(std::uint32_t table) const {
    const std::scoped_lock lock{session_->mutex};
    if (const auto known = unsharded_.find(table); known != unsharded_.end()) return known->second;
    const TableMapping& mapping = catalog_->mapping(table);
    const Result found = run(*connection_, mapping.unsharded_rows(), table);
    UnshardedRows all;
    for (int row = 0; row < found.rows(); ++row) {
      const auto entry = mapping.read(found, row);
      all.emplace(shard_of(entry.first), entry);
    }
    return unsharded_[table] = std::move(all);
  }

  std::shared_ptr<Session> session_;
  Connection* connection_;
  mutable std::map<std::uint32_t, UnshardedRows> unsharded_;
  mutable std::set<std::uint32_t> locked_;
};

class LatestView final : public Reader {
 public:
  LatestView(std::shared_ptr<ConnectionPool> connections, Duration timeout,
             std::shared_ptr<const Catalog> catalog, std::uint64_t commit)
      : Reader(connections->url().schema), connections_(std::move(connections)), timeout_(timeout) {
    catalog_ = std::move(catalog);
    commit_ = commit;
  }

 protected:
  [[nodiscard]] Result execute(const Query& query) const override {
    Result result{nullptr};
    retry<Disconnected>({timeout_}, {}, [&] {
      std::unique_ptr<Connection> connection = connections_->acquire();
      result = query(*connection);
      connections_->release(std::move(connection));
    });
    return result;
  }

 private:
  std::shared_ptr<ConnectionPool> connections_;
  Duration timeout_;
};

std::unique_ptr<Snapshot> begin(const std::shared_ptr<Session>& session, const Url& url) {
  Connection& connection = *session->connection;
  if (const std::optional<Owner> owner = read_owner(connection, url)) {
    return std::make_unique<Transaction>(session, url, *owner);
  }
  std::vector<std::unique_ptr<Snapshot>> parts;
  for (const auto& [number, location] : read_partitions(connection, url)) {
    parts.push_back(begin(session, Url{location}));
  }
  if (parts.empty()) throw StoreError("there is no store at " + url.name);
  return union_snapshot(std::move(parts), url.name + "/N");
}

}  // namespace

std::unique_ptr<Connection> ConnectionPool::acquire() {
  std::unique_lock lock{mutex_};
  while (!idle_.empty()) {
    std::unique_ptr<Connection> connection = std::move(idle_.back());
    idle_.pop_back();
    if (connection->is_idle()) return connection;
  }
  const std::uint64_t epoch = epoch_;
  const std::uint64_t commit = commit_;
  lock.unlock();
  auto connection = std::make_unique<Connection>(url_);
  if (epoch == 0) return connection;
  const Owner found = read_owner(*connection, url_).value_or(Owner{});
  if (found.epoch == epoch && found.commit >= commit) return connection;
  throw FencedError(fmt::format(
      "store {}: the server has epoch {} and commit {}, and this job is at epoch {} and commit {}. "
      "Another writer has used the store, or the server has lost commits. This job has committed "
      "nothing since",
      url_.name, found.epoch, found.commit, epoch, commit));
}

void ConnectionPool::expect(std::uint64_t epoch, std::uint64_t commit) {
  const std::scoped_lock lock{mutex_};
  epoch_ = epoch;
  commit_ = commit;
}

void ConnectionPool::release(std::unique_ptr<Connection> connection) {
  constexpr std::size_t kMaxIdle = 4;
  connection->roll_back();
  const std::scoped_lock lock{mutex_};
  if (connection->is_idle() && idle_.size() < kMaxIdle) idle_.push_back(std::move(connection));
}

std::unique_ptr<Snapshot> make_snapshot(const std::shared_ptr<ConnectionPool>& connections,
                                        Duration timeout) {
  std::unique_ptr<Snapshot> snapshot;
  retry<Disconnected>({timeout}, {}, [&] {
    snapshot = begin(std::make_shared<Session>(connections), connections->url());
  });
  return snapshot;
}

std::unique_ptr<Snapshot> make_latest_view(std::shared_ptr<ConnectionPool> connections,
                                           Duration timeout, std::shared_ptr<const Catalog> catalog,
                                           std::uint64_t commit) {
  return std::make_unique<LatestView>(std::move(connections), timeout, std::move(catalog), commit);
}

}  // namespace stillwell::detail::postgres
