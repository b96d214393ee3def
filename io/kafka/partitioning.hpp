#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/kafka/client.hpp"
#include "state/format/changes.hpp"

// A group keeps each key's state with the partition that its messages come in. Adding partitions
// to the topic sends most keys elsewhere, so the states must be moved before those messages count.

namespace stillwell::detail::kafka {

inline constexpr std::string_view kPartitioningPrefix = "partitions:";

/// How a group's states are dealt out. It is a position in each partition's store.
struct Partitioning {
  std::int32_t count = 0;
  /// The producers' partitioner, once a repartition has gone by it.
  std::string partitioner{};
  /// If the topic has grown: to how many. The partition has then taken all that was sent before.
  std::int32_t grown_to = 0;
  /// In partition 0, while states are being moved.
  bool is_moving = false;

  [[nodiscard]] Value value() const;
  static Partitioning from(const Value& value);
};

/// Where `murmur2`, `crc32` or `fnv1a` sends a key. Throws `UsageError` for another name.
std::int32_t partition_of(std::string_view partitioner, std::string_view key, std::int32_t count);

/// Each partition's store, by number. Null for one that has none.
std::vector<std::unique_ptr<Snapshot>> open_partitions(const std::string& store);
/// The partitioners that send a sample of each partition's keys to that partition.
std::vector<std::string> fitting_partitioners(
    const std::vector<std::unique_ptr<Snapshot>>& partitions, std::int32_t count);

/// What the source of one partition knows of its group.
struct Membership {
  /// It reports the offsets.
  const Client* client = nullptr;
  Partitioning partitioning{};
  /// Set once the topic has grown. The source then ends at the first message that any of these
  /// partitioners would not have sent to it before.
  std::optional<std::vector<std::string>> finishes_by{};
};

/// The topic has another number of partitions than the states are dealt to.
class TopicResized : public Error {
 public:
  using Error::Error;
};

}  // namespace stillwell::detail::kafka
