#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "state/store/postgres/catalog.hpp"

namespace stillwell::detail::postgres {

/// A thread-safe pool of connections for a store's readers.
class ConnectionPool {
 public:
  explicit ConnectionPool(Url url) : url_(std::move(url)) {}

  [[nodiscard]] const Url& url() const { return url_; }
  /// Returns an idle or new connection. The server may have closed an idle one in the meantime.
  std::unique_ptr<Connection> acquire();
  void release(std::unique_ptr<Connection> connection);
  /// For a writer's pool: new connections must see this epoch and at least this commit.
  void expect(std::uint64_t epoch, std::uint64_t commit);

 private:
  Url url_;
  std::mutex mutex_;
  std::uint64_t epoch_ = 0;
  std::uint64_t commit_ = 0;
  std::vector<std::unique_ptr<Connection>> idle_;
};

/// Starts a transaction that sees one commit. Throws `StoreError` if there is no store. Retries for
/// up to `timeout` if the server is unreachable; the snapshot's later reads do not retry.
std::unique_ptr<Snapshot> make_snapshot(const std::shared_ptr<ConnectionPool>& connections,
                                        Duration timeout);

/// Implements `Store::read_latest` for the writer, which knows the catalog and has assigned every
/// row a shard. Each read retries for up to `timeout` if the server is unreachable.
std::unique_ptr<Snapshot> make_latest_view(std::shared_ptr<ConnectionPool> connections,
                                           Duration timeout, std::shared_ptr<const Catalog> catalog,
                                           std::uint64_t commit);

}  // namespace stillwell::detail::postgres
