#pragma once

#include <string>
#include <string_view>

#include <sys/socket.h>

#include "stillwell/io/server.hpp"

namespace stillwell::detail::http {

/// Where a server listens, and whom it answers.
class Access {
 public:
  /// Throws `UsageError` for a wrong address or token.
  explicit Access(const ServerOptions& options);

  [[nodiscard]] const sockaddr_storage& address() const { return address_; }
  /// Throws `Refusal` unless a request with these headers may be answered.
  void check(std::string_view host, std::string_view authorization) const;

 private:
  sockaddr_storage address_{};
  std::string token_;
};

/// As `HOST:PORT`, in digits.
std::string describe(const sockaddr_storage& address);

}  // namespace stillwell::detail::http
