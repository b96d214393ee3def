#pragma once

#include <chrono>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "io/messages/url.hpp"

namespace stillwell::detail {

/// A libcurl handle, which keeps its connection between requests. It follows no redirect, so that
/// credentials go only to the given host. Not thread-safe.
class HttpClient {
 public:
  struct Options {
    /// The server's name in errors, without credentials.
    std::string name;
    /// The limit on one whole request.
    Duration timeout = std::chrono::seconds{30};
    TlsFiles tls{};
  };

  struct Request {
    /// It may have a user and a password.
    std::string url;
    /// Each as `Name: value`.
    std::vector<std::string> headers{};
    /// A request with a body is a POST, and any other a GET.
    std::string_view body{};
  };

  struct Response {
    long status = 0;
    /// At most its first 16 MiB.
    std::string body{};

    [[nodiscard]] bool is_ok() const { return status >= 200 && status < 300; }
  };

  explicit HttpClient(Options options);

  /// Throws `Unavailable` if a retry may help: for a lost connection, a timeout, and the statuses
  /// 408, 425, 429 and 5xx. Throws `IoError` if the server's certificate is not trusted.
  Response send(const Request& request, const std::stop_token& stop = {});

  /// The scheme, host and port of a URL, or empty if it is not a valid HTTP or HTTPS URL.
  static std::string origin_of(const std::string& url);
  /// The path of a valid URL.
  static std::string path_of(const std::string& url);

 private:
  Options options_;
  std::unique_ptr<void, void (*)(void*)> handle_;
};

}  // namespace stillwell::detail
