#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace stillwell::detail {

/// The locations of a group's partitions, by number.
using Partitions = std::map<std::int32_t, std::string>;

/// Identifies the consumer group that shares a store. Each topic partition has a nested store.
struct GroupName {
  std::string group;
  std::string topic;
};

}  // namespace stillwell::detail
