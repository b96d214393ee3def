#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "stillwell/core/value.hpp"

namespace stillwell {

/// How many workers a pipeline is to have. Results do not depend on it.
class WorkerCount {
 public:
  static constexpr std::int64_t kMost = 256;

  /// Throws `UsageError` unless it is from 1 to `kMost`.
  WorkerCount(std::int64_t count);
  /// From one up to `usable_cpus()`, as the backlog grows and shrinks.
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

/// What a change in the number of workers has moved.
struct Rescaled {
  std::size_t from = 0;
  std::size_t to = 0;
  std::size_t shards_moved = 0;
  /// Their share of the recent rows.
  double load_moved = 0;

  /// An object with these members.
  [[nodiscard]] Value value() const;
};

/// How a pipeline's shards and rows are spread over its workers.
struct WorkerReport {
  struct Worker {
    std::size_t shards = 0;
    /// Its shards' share of the recent rows. It is 0 until some thousands have come.
    double load = 0;
  };
  /// A key with more than one worker's share of the recent rows, which no move can help.
  struct HotKey {
    /// A text for each key column.
    std::vector<std::string> key;
    double load = 0;
  };

  std::vector<Worker> workers{};
  bool is_automatic = false;
  /// Since the pipeline was opened, by rescales and by the balancer.
  std::uint64_t shards_moved = 0;
  /// The rows whose stages ran on several workers. Stages that cost less than handing rows over run
  /// on one.
  std::uint64_t rows_spread = 0;
  std::optional<HotKey> hot_key{};

  /// As Python's `workers` has it.
  [[nodiscard]] Value value() const;
};

/// Rescales the pipeline that has the store in this folder open, in any process of this user on
/// this machine. Throws `UsageError` if there is none.
Rescaled rescale_running(const std::string& location, WorkerCount workers);

}  // namespace stillwell
