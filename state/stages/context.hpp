#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "state/keyed/working_state.hpp"
#include "state/rows/input_batch.hpp"
#include "state/rows/row_batch.hpp"

// What the parts of an engine share, and pass to each other.

namespace stillwell::detail {

class Deadlines;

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
  /// The rows that the causes index. Null during a flush.
  const InputBatch* input = nullptr;

  [[nodiscard]] bool skips(RowOrigin origin) const {
    return std::ranges::count(skipped, origin, &Fault::origin) > 0;
  }
};

/// How a stage with its own key reaches keys that the input rows do not name.
class KeyAccess {
 public:
  struct Arrival {
    bool has_expired = false;
    /// If the row is late, the key's newest time.
    Time late_after = kNoTime;
  };

  virtual ~KeyAccess() = default;

  /// Writes each key's slot, loading or creating the key, and prepares it for changes.
  virtual void find_slots(std::span<const std::string_view> keys, Slot* slots) = 0;
  /// Records a row of such a key, which comes when the stream clock is at `clock`.
  virtual Arrival arrive(Slot slot, Time time, Time clock, bool checks_order) = 0;
  /// Records that a row which such a stage has held or added returns to one of the job's keys.
  virtual void come_back(Slot slot, Time time, Time clock) = 0;
};

/// A stage that holds rows back. It is given a time at its output, and returns the watermark at
/// which all of a key's rows before that time will have left it, or `kNoTime` if it cannot tell
/// yet.
using Holder = std::function<Time(Slot, Time)>;

/// What the parts of an engine share.
struct Context {
  const Job* job;
  const Plan* plan;
  WorkingState* working;
  Attempt* attempt;
  Deadlines* deadlines;
  KeyAccess* keys;
  /// Those of the stages that have been set up so far.
  std::vector<Holder>* holders;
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
  enum class Reason : std::uint8_t { Drain, Idle, Expiry, Advance, Deletion };

  Reason reason;
  Slot slot;
  std::uint32_t cause;
  /// For `Expiry`: the time and sequence number of the row that restarts the key. Timers that are
  /// due by then still fire on the old state.
  Time time = kNoTime;
  std::uint64_t sequence = 0;
  /// If set, only this stage is flushed, and later stages get its rows as they would any others.
  std::optional<std::size_t> only{};
};

/// A request to flush every key that has buffered rows or timers.
struct FlushRequest {
  KeyFlush::Reason reason;
  /// For `Advance`: the time to advance to.
  Time time = kNoTime;
  /// Whether every key counts as idle, whatever the wall clock says.
  bool all_idle = false;
  /// For `Advance`: whether `time` is for the stream clock, and not for each key's watermark.
  bool moves_clock = false;
};

}  // namespace stillwell::detail
