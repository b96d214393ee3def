#pragma once

#include <cstdint>
#include <string>

namespace stillwell::detail::postgres {

/// A store's URL: libpq's, with a parameter `schema` of our own.
struct Url {
  /// Throws `UsageError`, which repeats none of it, unless it can be read in only one way.
  explicit Url(const std::string& location);

  /// For a writer and its readers.
  static Url of_primary(const std::string& location) {
    Url url{location};
    url.needs_primary = true;
    return url;
  }

  /// The location of one partition's store, inside this one.
  [[nodiscard]] std::string partition(std::int64_t number) const;

  /// For libpq alone: it may have a password.
  std::string connection;
  std::string schema = "stillwell";
  /// Whether to pass over those of its servers that are standbys.
  bool needs_primary = false;
  /// For messages.
  std::string name;
};

}  // namespace stillwell::detail::postgres
