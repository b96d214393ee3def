#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/kafka/client.hpp"
#include "state/format/changes.hpp"

// A group stores each key's state with the partition that receives the key's messages. Adding
// partitions remaps most keys, so the states must move before newer messages are processed.

namespace stillwell::detail::kafka {

inline constexpr std::string_view kPartitioningPrefix = "partitions:";

/// How a group's states are partitioned. Saved as a position in each partition's store.
struct Partitioning {
  std::int32_t count = 0;
  /// The producers' partitioner. Empty until a repartition has used one.
  std::string partitioner{};
  /// The new count if the topic has grown. Set once all earlier messages have been processed.
  std::int32_t grown_to = 0;
  /// Set in partition 0 while a repartition is moving states.
  bool is_moving = false;

  [[nodiscard]] Value value() const;
  static Partitioning from(const Value& value);
};

/// A key's partition under `murmur2`, `crc32` or `fnv1a`. Throws `UsageError` for another name.
std::int32_t partition_of(std::string_view partitioner, std::string_view key, std::int32_t count);

/// A snapshot of each partition's store, by number. Null for a partition without a store.
std::vector<std::unique_ptr<Snapshot>> open_partitions(const std::string& store);
/// The partitioners that send a sample of each partition's keys to that partition.
std::vector<std::string> fitting_partitioners(
    const std::vector<std::unique_ptr<Snapshot>>& partitions, std::int32_t count);

/// What the source of one partition knows of its group.
struct Membership {
  /// The member's client, which commits the consumer offsets.
  const Client* client = nullptr;
  Partitioning partitioning{};
  /// Set once the topic has grown. The source then stops at the first message that any of these
  /// partitioners would have sent to another partition under the old count.
  std::optional<std::vector<std::string>> old_partitioners{};
};

/// Thrown when the topic's partition count differs from the stored partitioning.
class TopicResized : public Error {
 public:
  using Error::Error;
};

}  // namespace stillwell::detail::kafka
