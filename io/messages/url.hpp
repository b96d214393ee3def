#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "stillwell/core/time.hpp"

// The parts of a connector's URL. Any of them may be a secret, so no message repeats a value.

namespace stillwell::detail {

/// Settings in the form `NAME=VALUE&...`, with percent-encoded values.
class UrlSettings {
 public:
  /// `system` and `form` describe the URL in errors, as `NATS` and `nats://HOST/SUBJECT` do.
  UrlSettings(std::string system, std::string form)
      : system_(std::move(system)), form_(std::move(form)) {}

  void parse(std::string_view text);
  /// Adds a value that comes before those which the setting has, so that `take` prefers them.
  void add_default(const std::string& name, std::string value) {
    given_.emplace_hint(given_.lower_bound(name), name, std::move(value));
  }
  [[nodiscard]] std::string decode(std::string_view text) const;

  /// Each removes a setting, and returns its value.
  std::optional<std::string> take(const std::string& name);
  std::vector<std::string> take_all(const std::string& name);
  Duration take_duration(const std::string& name, Duration otherwise);
  std::int64_t take_count(const std::string& name, std::int64_t otherwise, std::int64_t most);
  bool take_flag(const std::string& name);
  /// How long to retry a server that is away.
  Duration take_patience() { return take_duration("patience", std::chrono::minutes{2}); }
  std::multimap<std::string, std::string> take_rest() { return std::exchange(given_, {}); }
  /// Throws `UsageError` if a setting has not been taken.
  void finish() const;

  /// Throws `UsageError`. `reason` continues "the NATS URL".
  [[noreturn]] void refuse(std::string_view reason) const;

 private:
  std::string system_;
  std::string form_;
  std::multimap<std::string, std::string> given_;
  std::vector<std::string> known_;
};

/// The files for TLS, from the settings `ca_file`, `cert_file` and `key_file`. Each may be empty.
struct TlsFiles {
  TlsFiles() = default;
  /// `prefix` goes before the name of each setting.
  explicit TlsFiles(UrlSettings& settings, const std::string& prefix = {});

  [[nodiscard]] bool is_empty() const { return ca.empty() && cert.empty(); }

  std::string ca;
  std::string cert;
  std::string key;
};

/// `SCHEME://[USER[:PASSWORD]@]HOSTS[/PATH][?SETTINGS]`. A `#` or a `+` has no special meaning.
struct ServerUrl {
  /// Adds the URL's settings to `settings`, which also words the errors.
  ServerUrl(std::string_view url, UrlSettings& settings);

  /// The URL without its credentials and settings.
  [[nodiscard]] std::string name() const { return scheme + "://" + hosts + '/' + path; }

  std::string scheme;
  std::optional<std::string> user;
  std::optional<std::string> password;
  /// One `HOST[:PORT]`, or several with commas between them.
  std::string hosts;
  /// Without its leading slash.
  std::string path;
};

}  // namespace stillwell::detail
