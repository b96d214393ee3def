#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "io/messages/url.hpp"
#include "stillwell/core/value.hpp"

namespace stillwell::detail::avro {

struct RegistryAddress {
  /// It may have a user and a password, which `user` and `password` replace.
  std::string url;
  std::optional<std::string> user{};
  std::string password{};
  TlsFiles tls{};
  /// The subject that has the schemas of the topic's values.
  std::string subject{};
  Duration patience{};
};

/// A client of Confluent's schema registry. Each call retries a registry that is away, and then
/// throws `Unavailable`. Any other failure of the registry throws `IoError`. Not thread-safe.
class Registry {
 public:
  /// `keep_waiting` is called between retries, and ends them by returning false.
  static std::unique_ptr<Registry> open(RegistryAddress address,
                                        std::function<bool()> keep_waiting);

  virtual ~Registry() = default;

  /// The schemas that a schema refers to, each after its own references, and then that schema.
  /// Throws `InputError` if there is no such Avro schema.
  virtual Value::List schema(std::uint32_t id) = 0;
  /// The id of the subject's latest version, if it has one that this client may see.
  virtual std::optional<std::uint32_t> latest() = 0;
  /// Throws `UsageError` if the subject would refuse the schema. It changes nothing.
  virtual void check(const Value& schema) = 0;
  /// Returns a schema's id, and registers it if the subject lacks it. Throws as `check` does.
  virtual std::uint32_t add(const Value& schema) = 0;
};

}  // namespace stillwell::detail::avro
