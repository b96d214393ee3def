#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace stillwell::detail {

/// The locations of a group's partitions, by number.
using Partitions = std::map<std::int32_t, std::string>;

/// Who shares a store. Each partition of the topic has a store of its own inside it.
struct GroupName {
  std::string group;
  std::string topic;
};

}  // namespace stillwell::detail
