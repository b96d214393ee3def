#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "stillwell/core/value.hpp"

namespace stillwell {

/// The requested number of workers. Results do not depend on it.
class WorkerCount {
 public:
  static constexpr std::int64_t kMost = 256;

  /// Throws `UsageError` unless `count` is between 1 and `kMost`.
  WorkerCount(std::int64_t count);
  /// Scales between one worker and `usable_cpus()` as the backlog grows and shrinks.
  static WorkerCount automatic() { return {}; }

  /// The job-file form: a number, or `auto`.
  static WorkerCount from_value(const Value& value);
  [[nodiscard]] Value value() const;

  [[nodiscard]] std::optional<std::size_t> fixed() const { return count_; }
  bool operator==(const WorkerCount&) const = default;

 private:
  WorkerCount() = default;

  std::optional<std::size_t> count_;
};

/// The result of changing the number of workers.
struct Rescaled {
  std::size_t from = 0;
  std::size_t to = 0;
  std::size_t shards_moved = 0;
  /// The fraction of recent rows that belongs to the moved shards.
  double load_moved = 0;

  /// An object with these members.
  [[nodiscard]] Value value() const;
};

/// How a pipeline's shards and rows are spread over its workers.
struct WorkerReport {
  struct Worker {
    std::size_t shards = 0;
    /// This worker's fraction of the recent rows. It is 0 until a few thousand rows have arrived.
    double load = 0;
  };
  /// A key with more than one worker's share of the recent rows. Moving shards cannot balance it.
  struct HotKey {
    /// One string per key column.
    std::vector<std::string> key;
    double load = 0;
  };

  std::vector<Worker> workers{};
  bool is_automatic = false;
  /// Shards moved by rescaling and by the balancer since the pipeline was opened.
  std::uint64_t shards_moved = 0;
  /// The number of rows that were processed in parallel. Stages that cost less than distributing
  /// the rows run on one worker.
  std::uint64_t rows_spread = 0;
  std::optional<HotKey> hot_key{};
  /// The time spent on work that any worker can take, summed over the workers.
  double parallel_seconds = 0;
  /// The time that the calling thread spent on such work, or waiting for it. The rest of a call's
  /// time is serial.
  double caller_seconds = 0;

  /// The report as an object, in the form of Python's `Pipeline.workers`.
  [[nodiscard]] Value value() const;
};

/// Rescales the running pipeline whose store is the folder `location`. The pipeline may be in any
/// process of this user on this machine. Throws `UsageError` if there is none.
Rescaled rescale_running(const std::string& location, WorkerCount workers);

}  // namespace stillwell
