#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "state/engine/row_batch.hpp"
#include "state/keyed/working_state.hpp"

namespace stillwell::detail {

/// A row that the orderer rejected, or for which a handler threw.
struct Fault {
  /// The index of the input row: the faulty row itself, or the row that released it.
  std::uint32_t cause = 0;
  Problem problem{};
  /// Empty if the job's rows carry no records.
  std::string record{};
  RowOrigin origin{};
  /// What the handler threw, and whether that was an `Interrupt`.
  std::exception_ptr thrown{};
  bool is_interrupt = false;
  bool is_late = false;
};

/// Thrown inside the engine only.
struct FaultException : std::exception {
  explicit FaultException(Fault found) : fault(std::move(found)) {}

  Fault fault;
};

/// One attempt to run a slice of rows. It may be undone.
struct Attempt {
  /// Unique within the engine.
  std::uint64_t number = 0;
  /// The rows to leave out, because a handler threw for them in an earlier attempt.
  std::vector<Fault> skipped;
  /// The rows that the orderer rejected, if `has_rejects`.
  std::vector<Fault> rejected;
  bool has_rejects = false;
  /// Whether several workers took part. Each worker numbers its row origins separately.
  bool was_parallel = false;

  [[nodiscard]] bool skips(RowOrigin origin) const {
    return std::ranges::count(skipped, origin, &Fault::origin) > 0;
  }
};

/// What the parts of an engine share.
struct Context {
  const Job* job;
  const Plan* plan;
  WorkingState* working;
  Attempt* attempt;
};

/// Assigns origins to the rows that leave one row buffer.
class RowOriginCounter {
 public:
  explicit RowOriginCounter(std::int32_t place) : next_{place} {}

  /// Returns the next origin, or nothing if the attempt skips that row.
  std::optional<RowOrigin> issue(const Attempt& attempt, std::uint32_t cause) {
    const bool is_same = attempt_ == attempt.number && cause_ == cause;
    next_.which = is_same ? next_.which + 1 : 0;
    attempt_ = attempt.number;
    cause_ = cause;
    return attempt.skips(next_) ? std::nullopt : std::optional{next_};
  }

 private:
  RowOrigin next_;
  std::uint64_t attempt_ = 0;
  std::uint32_t cause_ = 0;
};

/// Ends a segment of one key's rows, and releases everything that waits for more rows. `Advance`
/// does not end the segment, and releases only what is due by `time`.
struct KeyFlush {
  enum class Reason : std::uint8_t { Drain, Idle, Expiry, Advance };

  Reason reason;
  Slot slot;
  std::uint32_t cause;
  /// For `Expiry`: the time and sequence number of the row that restarts the key. Timers that are
  /// due by then still fire on the old state.
  Time time = kNoTime;
  std::uint64_t sequence = 0;
};

/// A request to flush every key that has buffered rows or timers.
struct FlushRequest {
  KeyFlush::Reason reason;
  /// For `Advance`: the time to advance to.
  Time time = kNoTime;
  /// Whether every key counts as idle, whatever the wall clock says.
  bool all_idle = false;
};

/// Runs one stage on one worker. It modifies only the keys of the rows that it is given.
class StageRunner {
 public:
  /// The results of one `run`, to be merged into the working state. `Stats` explains the counts.
  struct Notes {
    std::uint64_t rows_in = 0;
    std::uint64_t rows_out = 0;
    std::uint64_t after_drain = 0;
    std::vector<Slot> cleared;
  };

  StageRunner(const StageRunner&) = delete;
  StageRunner& operator=(const StageRunner&) = delete;
  virtual ~StageRunner() = default;

  /// Replaces `batch` with the stage's output, which is valid until the next call. `key_flush`, if
  /// not null, is applied after the batch's rows.
  virtual void run(RowBatch& batch, const KeyFlush* key_flush) = 0;

  [[nodiscard]] StateArray& states() const { return *states_; }
  [[nodiscard]] Notes& notes() { return notes_; }

 protected:
  StageRunner(const Context& context, std::size_t index, const StageRunner* first);

  /// Converts a batch to the operator's input, which is valid until the next call.
  BatchInput input_of(const RowBatch& batch);
  /// Throws the `InputError` for a limit that stops the run, with the stage's name.
  [[noreturn]] void stop(const std::string& reason) const;

  Context context_;
  std::size_t index_;
  const Stage* stage_;
  /// The stage's waiting rows or its timers, or null if it has neither.
  RowBuffers* buffers_ = nullptr;
  Notes notes_;

 private:
  std::unique_ptr<StateArray> shared_states_;
  StateArray* states_ = nullptr;
  std::vector<const double*> numbers_;
  std::vector<std::vector<double>> converted_;
  std::vector<Scalar> scalars_;
  Buffer digits_;
};

/// A stage's first runner adds its tables to the working state. Later runners share `first`'s.
std::unique_ptr<StageRunner> make_runner(const Context& context, std::size_t index,
                                         const StageRunner* first = nullptr);
std::unique_ptr<StageRunner> make_map_runner(const Context& context, std::size_t index,
                                             const StageRunner* first);

}  // namespace stillwell::detail
