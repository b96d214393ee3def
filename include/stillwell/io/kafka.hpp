#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "stillwell/core/catalogue.hpp"
#include "stillwell/io/files.hpp"

// Sources and sinks for Kafka topics of JSON or Avro. The functions in files.hpp accept the same
// URLs: `kafka://BROKER[,BROKER]/TOPIC?SETTING=VALUE&...`. docs/kafka.md lists the settings.

namespace stillwell {

/// Reads every partition of a topic from its committed offset. The source stops at the end offsets
/// that it found when it was opened, unless `follow` is set.
std::unique_ptr<Source> kafka_source(const std::string& url, const SourceOptions& options = {});

/// With a store, a `read_committed` consumer sees each row exactly once.
std::unique_ptr<Sink> kafka_sink(const std::string& url, const SinkOptions& options = {});

/// A consumer group: processes that share a topic's partitions and one PostgreSQL store.
struct Group {
  std::string name;
  std::string store;
  /// `input`, `output` and `rejects` are Kafka URLs.
  std::string input;
  std::string output;
  std::optional<std::string> rejects{};
  JobChange change{};
  /// Called with a message when this process acquires or releases a partition.
  std::function<void(const std::string&)> notify{};
};

/// Runs a job as one member of a group, with one thread per assigned partition. The job's key must
/// be the message key. Returns when `keep_going` returns false or, without `follow`, when the
/// member's partitions have ended. The statistics are summed over all partitions that it has had.
Stats run_group(const Job& job, const Group& group, const FileRunOptions& options = {});

/// Moves the states in a stopped group's store to their keys' new partitions. Call it after the
/// group has found that its topic has more partitions. `partitioner` is the one that the producers
/// use: `murmur2`, `crc32` or `fnv1a`. If empty, it is inferred from the keys' current partitions.
/// If the call is interrupted, repeat it. Returns the number of keys moved.
std::uint64_t repartition(const std::string& store, const std::string& partitioner = {},
                          const Catalogue* catalogue = nullptr);

}  // namespace stillwell
