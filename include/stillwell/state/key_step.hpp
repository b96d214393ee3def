#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "stillwell/core/catalogue.hpp"
#include "stillwell/state/frame.hpp"
#include "stillwell/state/job.hpp"

// A job as a pure function, for a host that keeps the state itself, such as Spark or Flink.

namespace stillwell {

/// `final`, `idle` and `watermark` say what to flush after the rows have been processed. If several
/// are set, only the first applies.
struct StepOptions {
  /// Releases all held rows, fires all timers, and returns the rows in arrival order.
  bool final = false;
  /// Releases all held rows, as `Job::idle_timeout` would.
  bool idle = false;
  /// Releases the rows and fires the timers that a row of this time would have.
  std::optional<Time> watermark{};

  /// If true, bad rows are returned as rejects. Otherwise a bad row throws `InputError`.
  bool rejects = false;
  JobChange change{};
};

struct StepResult {
  /// The serialised state to pass to the key's next step. Empty if the key has no state.
  std::string state;
  Results rows;
  /// The watermarks at which a step would release a row or fire a timer, in order.
  std::vector<Time> timers{};
  std::uint64_t held = 0;
  /// One object per rejected row, with `column`, `value`, `reason` and `row`.
  std::vector<Value> rejects{};
};

/// Processes one key's rows, starting from `state`, which is empty for a new key. `rows` may be
/// null. The result depends only on the arguments: `idle_timeout`, `workers` and `memory_limit` are
/// ignored. Throws `StoreError` if `state` is corrupt. Throws `UsageError` if the rows have several
/// keys, or if `state` is from a different job and `options.change` does not allow the difference.
StepResult step(Job job, std::string_view state, const Frame* rows,
                const StepOptions& options = {});

/// `step` for one job and any number of calls. It prepares the job once, which is most of the cost
/// of a step with few rows. It keeps nothing of a key, and several threads may call it at once.
class Stepper {
 public:
  /// Throws `UsageError` if a stage has a key of its own.
  explicit Stepper(Job job);

  StepResult operator()(std::string_view state, const Frame* rows,
                        const StepOptions& options = {}) const;

 private:
  struct Impl;
  std::shared_ptr<Impl> impl_;
};

/// Decodes a step's state without its job. Returns the `key`, its `states` by stage, the number of
/// rows `held`, the `timers` and the `job`. With a catalogue, states include derived values.
Value decode_state(std::string_view state, const Catalogue* catalogue = nullptr);

}  // namespace stillwell
