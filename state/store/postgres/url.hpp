#pragma once

#include <cstdint>
#include <string>

namespace stillwell::detail::postgres {

/// A store's URL: a libpq connection URL with an extra `schema` parameter.
struct Url {
  /// Throws `UsageError` if the URL is malformed or ambiguous. The message never quotes the URL.
  /// `role` is `store` or `output`.
  explicit Url(const std::string& location, std::string role = "store");

  static Url of_primary(const std::string& location) {
    Url url{location};
    url.needs_primary = true;
    return url;
  }

  [[nodiscard]] std::string partition(std::int64_t number) const;

  /// The connection string. It may contain a password, so pass it only to libpq.
  std::string connection;
  std::string schema = "stillwell";
  bool needs_primary = false;
  std::string role;
  std::string database;
  /// The URL without its password, for messages.
  std::string name;
};

}  // namespace stillwell::detail::postgres
