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

/// A row that is refused, before the stages or by a handler.
struct Fault {
  /// The input row that it is, or that released it.
  std::uint32_t cause = 0;
  Problem problem{};
  /// Empty in a job whose rows carry none.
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

/// One try at running some rows, which may be undone.
struct Attempt {
  /// Tells it from every other.
  std::uint64_t number = 0;
  /// The rows to leave out, because a handler threw for them in an earlier attempt.
  std::vector<Fault> skipped;
  /// The rows refused before the stages, where there are rejects to take them.
  std::vector<Fault> rejected;
  bool has_rejects = false;
  /// Whether several workers had a part in it. Each gives out its own tickets.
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

/// Gives tickets to the rows that leave one hold.
class RowOriginCounter {
 public:
  explicit RowOriginCounter(std::int32_t place) : next_{place} {}

  /// Nothing if the row is to be left out.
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

/// The end of a stretch of one key's rows: whatever waits for more of them is released. An
/// `Advance` ends nothing, and releases only what is due by its time.
struct KeyFlush {
  enum class Reason : std::uint8_t { Drain, Idle, Expiry, Advance };

  Reason reason;
  Slot slot;
  std::uint32_t cause;
  /// For an expiry: the time and the sequence number of the row that starts afresh. The timers
  /// that it passes still fire on the old state.
  Time time = kNoTime;
  std::uint64_t sequence = 0;
};

/// A closing for each key that has something waiting.
struct FlushRequest {
  KeyFlush::Reason reason;
  /// For an advance.
  Time time = kNoTime;
  /// Whether every key counts as idle, whatever the wall clock says.
  bool all_idle = false;
};

/// A stage at work, on one worker. It changes nothing but its rows' own keys.
class StageRunner {
 public:
  /// What a run has to tell the working state. `Stats` explains the counts.
  struct Notes {
    std::uint64_t rows_in = 0;
    std::uint64_t rows_out = 0;
    std::uint64_t after_drain = 0;
    std::vector<Slot> cleared;

    void clear() {
      after_drain = 0;
      cleared.clear();
    }
  };

  StageRunner(const StageRunner&) = delete;
  StageRunner& operator=(const StageRunner&) = delete;
  virtual ~StageRunner() = default;

  /// Replaces the flow with what leaves the stage, which is valid until the next call. `key_flush`,
  /// unless null, comes after the flow's rows.
  virtual void run(RowBatch& batch, const KeyFlush* key_flush) = 0;

  [[nodiscard]] StateArray& states() const { return *states_; }
  [[nodiscard]] Notes& notes() { return notes_; }

 protected:
  StageRunner(const Context& context, std::size_t index, const StageRunner* first);

  /// The flow as the operator takes it, valid until the next call.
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

/// The first step of a stage adds its tables to the working state, and any others share those.
std::unique_ptr<StageRunner> make_runner(const Context& context, std::size_t index,
                                         const StageRunner* first = nullptr);
std::unique_ptr<StageRunner> make_map_runner(const Context& context, std::size_t index,
                                             const StageRunner* first);

}  // namespace stillwell::detail
