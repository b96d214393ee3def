#pragma once

#include <memory>
#include <string>

#include "stillwell/core/catalogue.hpp"
#include "stillwell/state/pipeline.hpp"

namespace stillwell {

namespace detail::http {
class Subject;
}  // namespace detail::http

struct ServerOptions {
  /// `PORT`, `HOST:PORT` or `[HOST]:PORT`. The default host is loopback. Port 0 picks a free port.
  std::string listen = "0";
  /// The token that every request must present. Required unless the address is loopback.
  std::string token{};
};

/// A read-only HTTP server for the explorer page, `/api`, `/metrics`, `/healthz` and `/readyz`. It
/// runs on its own threads until it is destroyed. docs/http.md lists the routes.
///
/// The constructors throw `UsageError` for invalid options, and `IoError` if they cannot listen.
class Server {
 public:
  /// Serves a pipeline. The server and the pipeline may be destroyed in either order.
  explicit Server(const Pipeline& pipeline, const ServerOptions& options = {});
  /// Serves a store, whether or not a job is running on it. States of the operators in `catalogue`,
  /// which must outlive the server, are shown with their derived values.
  explicit Server(const std::string& location, const ServerOptions& options = {},
                  const Catalogue* catalogue = nullptr);
  /// Serves a member of the group whose store is at `location`. `member` returns the member's
  /// statistics, and may be called from any thread.
  Server(const std::string& location, const ServerOptions& options, const Catalogue* catalogue,
         std::function<Stats()> member);
  /// For the command's own use.
  Server(std::shared_ptr<detail::http::Subject> subject, const ServerOptions& options);
  Server(Server&& other) noexcept;
  Server& operator=(Server&& other) noexcept;
  ~Server();

  /// The server's URL with the port that was bound, such as `http://127.0.0.1:8470`.
  [[nodiscard]] const std::string& url() const;

 private:
  class Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace stillwell
