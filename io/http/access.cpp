#include "io/http/access.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <optional>

#include <fmt/format.h>
#include <netdb.h>
#include <netinet/in.h>

#include "io/http/message.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail::http {
namespace {

struct Authority {
  std::string host;
  std::string port;
};

/// Parses `HOST` or `HOST:PORT`. The host may be in brackets.
Authority split(std::string_view text) {
  const std::size_t colon = text.ends_with(']') ? std::string_view::npos : text.rfind(':');
  std::string_view host = text.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  return {std::string{host},
          std::string{colon == std::string_view::npos ? "" : text.substr(colon + 1)}};
}

std::string lowered(std::string_view text) {
  std::string lower{text};
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

std::optional<sockaddr_storage> resolve(const Authority& authority, int flags) {
  addrinfo hints{};
  hints.ai_flags = flags | AI_NUMERICSERV;
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  const bool is_local = authority.host.empty() || lowered(authority.host) == "localhost";
  const char* const host = is_local ? "127.0.0.1" : authority.host.c_str();
  if (::getaddrinfo(host, authority.port.c_str(), &hints, &found) != 0) return std::nullopt;
  sockaddr_storage address{};
  std::memcpy(&address, found->ai_addr, found->ai_addrlen);
  ::freeaddrinfo(found);
  return address;
}

bool is_loopback(const sockaddr_storage& address) {
  const std::string text = describe(address);
  return text.starts_with("127.") || text.starts_with("[::1]");
}

std::string from_base64(std::string_view text) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string bytes;
  std::size_t bits = 0;
  unsigned count = 0;
  for (const char c : text.substr(0, text.find_first_not_of(kDigits))) {
    bits = (bits << 6U) | kDigits.find(c);
    count += 6;
    if (count < 8) continue;
    count -= 8;
    bytes += static_cast<char>(bits >> count);
  }
  return bytes;
}

/// Extracts a bearer token, or the password of Basic authentication.
std::string token_in(std::string_view authorization) {
  const std::size_t space = std::min(authorization.find(' '), authorization.size());
  const std::string scheme = lowered(authorization.substr(0, space));
  const std::string_view rest = trim(authorization.substr(space));
  if (scheme == "bearer") return std::string{rest};
  const std::string pair = scheme == "basic" ? from_base64(rest) : "";
  return pair.substr(pair.find(':') + 1);
}

/// A constant-time comparison: its duration does not reveal how much of the secret matched.
bool matches(std::string_view given, std::string_view secret) {
  std::size_t difference = given.size() ^ secret.size();
  for (std::size_t i = 0; i < given.size(); ++i) {
    difference |= static_cast<unsigned char>(given[i] ^ secret[i % secret.size()]);
  }
  return difference == 0;
}

}  // namespace

Access::Access(const ServerOptions& options) : token_(options.token) {
  const std::string& given = options.listen;
  const Authority authority =
      given.find(':') == std::string::npos ? Authority{"", given} : split(given);
  std::uint16_t port = 0;
  const char* const end = authority.port.data() + authority.port.size();
  if (const auto [stop, error] = std::from_chars(authority.port.data(), end, port);
      stop != end || error != std::errc{}) {
    throw UsageError(
        "the address to listen on must be PORT or HOST:PORT, with a port up to 65535, not " +
        quote(given));
  }
  const std::optional<sockaddr_storage> address = resolve(authority, 0);
  if (!address) throw UsageError("cannot listen: there is no host " + quote(authority.host));
  address_ = *address;
  if (token_.empty() && !is_loopback(address_)) {
    throw UsageError(
        fmt::format("{} can be reached from other machines, so it needs a token. Set "
                    "STILLWELL_TOKEN, or leave the host out",
                    describe(address_)));
  }
  if (std::ranges::any_of(token_, [](char c) { return c <= ' ' || c > '~' || c == '%'; })) {
    throw UsageError("a token must be printable ASCII, with no space and no %");
  }
}

// Without a token, the Host check prevents DNS rebinding by a page from another site.
void Access::check(std::string_view host, std::string_view authorization) const {
  if (!token_.empty()) {
    if (matches(token_in(authorization), token_)) return;
    throw HttpError(401, "give the token, as a bearer token or as the password of any user");
  }
  const std::string name = split(host).host;
  const auto address = name.empty() ? std::nullopt : resolve({name, "0"}, AI_NUMERICHOST);
  if (address && is_loopback(*address)) return;
  throw HttpError(403, fmt::format("the Host must be localhost or a loopback address, not {}. A "
                                   "server with a token accepts any",
                                   quote(host)));
}

std::string describe(const sockaddr_storage& address) {
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  ::getnameinfo(reinterpret_cast<const sockaddr*>(&address), sizeof address, host.data(),
                host.size(), port.data(), port.size(), NI_NUMERICHOST | NI_NUMERICSERV);
  return address.ss_family == AF_INET6 ? fmt::format("[{}]:{}", host.data(), port.data())
                                       : fmt::format("{}:{}", host.data(), port.data());
}

}  // namespace stillwell::detail::http
