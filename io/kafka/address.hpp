#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "stillwell/core/time.hpp"

namespace stillwell::detail::kafka {

using Settings = std::map<std::string, std::string>;

/// It takes one that was made a path, and has lost a slash, so that no message repeats its
/// settings.
inline bool is_url(std::string_view location) { return location.starts_with("kafka:/"); }

/// What a URL says, and what the run adds to that.
struct Address {
  /// Throws `UsageError`, which repeats no setting's value.
  explicit Address(const std::string& url);

  /// For messages: it has no settings.
  [[nodiscard]] std::string name() const { return "kafka://" + brokers + '/' + topic; }
  [[nodiscard]] std::optional<std::string> setting(const std::string& wanted) const;
  /// A wrong address should show soon. A member that takes a partition has already reached it.
  [[nodiscard]] Duration first_timeout() const {
    return partition ? timeout : std::min<Duration>(timeout, std::chrono::seconds{9});
  }

  std::string brokers;
  std::string topic;
  /// librdkafka's.
  Settings settings;
  /// The columns that get a message's own key and time.
  std::string key_column;
  std::string time_column;
  /// Whether a message with no value drops its key's state. If not, it is skipped.
  bool deletes_keys = false;
  std::string markers = "_stillwell_markers";
  /// For how long brokers that have gone are waited for.
  Duration timeout = std::chrono::minutes{2};

  /// What the group id and the transactional id are, unless they are given.
  std::string job;
  /// In a group, the input partition that it serves.
  std::optional<std::int32_t> partition;
};

}  // namespace stillwell::detail::kafka
