#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "io/avro/registry.hpp"
#include "stillwell/core/time.hpp"

namespace stillwell::detail::kafka {

using Settings = std::map<std::string, std::string>;

/// Also matches a URL that lost a slash as a path, so that no error message leaks its settings.
inline bool is_url(std::string_view location) { return location.starts_with("kafka:/"); }

/// A parsed Kafka URL, plus the job name and partition that the run assigns.
struct Address {
  /// Throws `UsageError` for an invalid URL. The message contains no setting's value.
  explicit Address(const std::string& url);

  /// The URL without its settings, for use in messages.
  [[nodiscard]] std::string name() const { return "kafka://" + brokers + '/' + topic; }
  [[nodiscard]] std::optional<std::string> setting(const std::string& wanted) const;
  /// Short, so that a wrong address fails fast. A group member has already reached the brokers.
  [[nodiscard]] Duration first_timeout() const {
    return partition ? timeout : std::min<Duration>(timeout, std::chrono::seconds{9});
  }

  std::string brokers;
  std::string topic;
  /// Settings that are passed to librdkafka.
  Settings settings;
  /// The columns that receive the message key and the message timestamp.
  std::string key_column;
  std::string time_column;
  /// The name of the header that each further column receives.
  std::map<std::string, std::string> header_columns;
  /// Whether an output's messages get the headers of the input's.
  bool passes_headers = true;
  /// Set if the messages are Avro.
  std::optional<avro::RegistryAddress> registry;
  /// Whether a tombstone (a message with no value) deletes its key's state, or is skipped.
  bool deletes_keys = false;
  std::string markers = "_stillwell_markers";
  /// How long to wait for unreachable brokers. The URL calls this setting `patience`.
  Duration timeout{};

  /// The default group id and transactional id.
  std::string job;
  /// In a group, the input partition that this source or sink serves.
  std::optional<std::int32_t> partition;
};

}  // namespace stillwell::detail::kafka
