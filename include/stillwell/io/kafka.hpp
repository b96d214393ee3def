#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "stillwell/core/catalogue.hpp"
#include "stillwell/io/files.hpp"

// Kafka topics of JSON messages, as sources and sinks. `run_files` and `rejects_sink` take their
// URLs too: `kafka://BROKER[,BROKER]/TOPIC?SETTING=VALUE&...`. docs/kafka.md has the settings.

namespace stillwell {

/// Reads all of a topic's partitions from their committed offsets, up to where they end when it is
/// opened, or with `follow` for ever.
std::unique_ptr<Source> kafka_source(const std::string& url, const SourceOptions& options = {});

/// With a store, a `read_committed` consumer sees each row exactly once.
std::unique_ptr<Sink> kafka_sink(const std::string& url, const SinkOptions& options = {});

/// Processes that share a topic's partitions, and a PostgreSQL store.
struct Group {
  std::string name;
  std::string store;
  /// All are Kafka URLs.
  std::string input;
  std::string output;
  std::optional<std::string> rejects{};
  JobChange change{};
  /// Is told when this process takes a partition or lets one go.
  std::function<void(const std::string&)> notify{};
};

/// Runs a job as one member of a group, with a thread for each partition that it is given. The
/// job's key must be the messages' key. It ends when `keep_going` says so, or without `follow` once
/// its partitions have ended. The counts are summed over the partitions that it has had.
Stats run_group(const Job& job, const Group& group, const FileRunOptions& options = {});

/// Moves the states in a stopped group's store to their keys' new partitions, after the group has
/// found that its topic has more. `partitioner` is the producers': `murmur2`, `crc32` or `fnv1a`;
/// or empty, to go by where the keys are. If it is interrupted, call it again. Returns how many
/// keys it moved.
std::uint64_t repartition(const std::string& store, const std::string& partitioner = {},
                          const Catalogue* catalogue = nullptr);

}  // namespace stillwell
