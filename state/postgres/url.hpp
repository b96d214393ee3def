#pragma once

#include <cstdint>
#include <string>

namespace stillwell::postgres {

/// A store's URL: libpq's, with a parameter `schema` of our own.
struct Url {
  /// Throws `UsageError`, which repeats none of it, unless it can be read in only one way.
  explicit Url(const std::string& location);

  /// The location of one partition's store, inside this one.
  [[nodiscard]] std::string partition(std::int64_t number) const;

  /// For libpq alone: it may have a password.
  std::string connection;
  std::string schema = "stillwell";
  /// For messages.
  std::string name;
};

}  // namespace stillwell::postgres
