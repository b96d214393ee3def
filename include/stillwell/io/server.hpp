#pragma once

#include <memory>
#include <string>

#include "stillwell/core/catalogue.hpp"
#include "stillwell/state/pipeline.hpp"

namespace stillwell {

struct ServerOptions {
  /// `PORT`, `HOST:PORT` or `[HOST]:PORT`. With no host it is loopback, and port 0 is any free one.
  std::string listen = "0";
  /// What every request must bring. An address that is not loopback needs one.
  std::string token{};
};

/// Answers HTTP on threads of its own, for as long as it lives: the explorer's page, `/api`,
/// `/metrics` and `/healthz`. It only reads. docs/http.md has the routes.
///
/// The constructors throw `UsageError` for wrong options, and `IoError` if they cannot listen.
class Server {
 public:
  /// Either may end first.
  explicit Server(const Pipeline& pipeline, const ServerOptions& options = {});
  /// A store, whether or not a job is running on it. States of the operators in `catalogue`, which
  /// must outlive the server, are shown with their derived values.
  explicit Server(const std::string& location, const ServerOptions& options = {},
                  const Catalogue* catalogue = nullptr);
  /// A member of the group whose store is there. Any thread may call `member` for its counts.
  Server(const std::string& location, const ServerOptions& options, const Catalogue* catalogue,
         std::function<Stats()> member);
  Server(Server&& other) noexcept;
  Server& operator=(Server&& other) noexcept;
  ~Server();

  /// Such as `http://127.0.0.1:8470`, with the port that it got.
  [[nodiscard]] const std::string& url() const;

 private:
  class Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace stillwell
