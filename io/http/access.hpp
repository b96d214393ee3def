#pragma once

#include <string>
#include <string_view>

#include <sys/socket.h>

#include "stillwell/io/server.hpp"

namespace stillwell::detail::http {

/// A server's listen address and access control.
class Access {
 public:
  /// Throws `UsageError` for a wrong address or token.
  explicit Access(const ServerOptions& options);

  [[nodiscard]] const sockaddr_storage& address() const { return address_; }
  /// Throws `HttpError` unless a request with these headers may be answered.
  void check(std::string_view host, std::string_view authorization) const;

 private:
  sockaddr_storage address_{};
  std::string token_;
};

/// Formats an address as a numeric `HOST:PORT`.
std::string describe(const sockaddr_storage& address);

}  // namespace stillwell::detail::http
