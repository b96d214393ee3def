#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "state/store/postgres/catalog.hpp"

namespace stillwell::detail::postgres {

/// The connections that a store's readers have done with. Any thread may use it.
class Connections {
 public:
  explicit Connections(Url url) : url_(std::move(url)) {}

  [[nodiscard]] const Url& url() const { return url_; }
  /// One that has been used may have ended since.
  std::unique_ptr<Connection> take();
  void give_back(std::unique_ptr<Connection> connection);
  /// For a writer's readers: a new connection must find this epoch, and at least this commit.
  void expect(std::uint64_t epoch, std::uint64_t commit);

 private:
  Url url_;
  std::mutex mutex_;
  std::uint64_t epoch_ = 0;
  std::uint64_t commit_ = 0;
  std::vector<std::unique_ptr<Connection>> idle_;
};

/// A transaction that sees one commit. Throws `StoreError` if there is no store. Taking it, and
/// nothing after that, waits for a server that has gone, for at most `timeout`.
std::unique_ptr<Snapshot> make_snapshot(const std::shared_ptr<Connections>& connections,
                                        Duration timeout);

/// As `Store::read_latest`, for the writer, who knows the catalog and has left no row without a
/// shard. Every read waits for a server that has gone.
std::unique_ptr<Snapshot> make_glance(std::shared_ptr<Connections> connections, Duration timeout,
                                      std::shared_ptr<const Catalog> catalog, std::uint64_t commit);

}  // namespace stillwell::detail::postgres
