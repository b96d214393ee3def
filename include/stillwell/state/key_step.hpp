#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "stillwell/core/catalogue.hpp"
#include "stillwell/state/frame.hpp"
#include "stillwell/state/job.hpp"

// A job as a pure function, for a host that keeps the state itself, such as Spark or Flink.

namespace stillwell {

/// What follows the rows of a step. Of several, only the first that is given is done.
struct StepOptions {
  /// Releases all held rows and fires all timers, and gives the rows in the order that they came.
  bool final = false;
  /// Releases all held rows, as `Job::idle_timeout` would.
  bool idle = false;
  /// Releases the rows and fires the timers that a row of this time would have.
  std::optional<Time> watermark{};

  /// Whether bad rows are returned as rejects. If not, one throws `InputError`.
  bool rejects = false;
  JobChange change{};
};

struct StepResult {
  /// Empty if the key has nothing to remember.
  std::string state;
  Results rows;
  /// The watermarks at which a step would release a row or fire a timer, in order.
  std::vector<Time> timers{};
  std::uint64_t held = 0;
  /// For each, an object with `column`, `value`, `reason` and `row`.
  std::vector<Value> rejects{};
};

/// Takes one key's rows, which may be null, from its state, which is empty at first. The result
/// follows from the arguments alone: `idle_timeout`, `workers` and `memory_limit` are not used.
/// Throws `StoreError` for damaged bytes, and `UsageError` for rows of two keys, or for a state of
/// another job that `change` does not settle.
StepResult step(Job job, std::string_view state, const Frame* rows,
                const StepOptions& options = {});

/// What a step's state has, by its own description: the `key`, its `states` by stage, the count of
/// rows `held`, the `timers` and the `job`. The catalogue, if any, gives the derived values.
Value decode_state(std::string_view state, const Catalogue* catalogue = nullptr);

}  // namespace stillwell
