#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "state/engine/event_time_orderer.hpp"
#include "state/engine/filter.hpp"
#include "state/engine/key_resolver.hpp"
#include "state/engine/stage_scheduler.hpp"
#include "state/engine/undo_log.hpp"

namespace stillwell::detail {

/// Receives an engine's output. Delivered rows are final unless the engine has a savepoint.
class RowConsumer {
 public:
  virtual ~RowConsumer() = default;

  /// `batch` has every stage's columns. Its `causes` is null if a flush released the rows.
  virtual void deliver(const RowBatch& batch) = 0;
  /// `sequence` is the sequence number of the input row that caused the fault.
  virtual void reject(const Fault& fault, std::uint64_t sequence) = 0;
};

enum class OnFault : std::uint8_t {
  /// Pass the row to `RowConsumer::reject`, and continue with the other rows.
  Reject,
  /// Process the rows before the fault's cause, then stop.
  StopAtRow,
  /// Undo every row of the call.
  UndoAll,
};

/// Runs batches through the event-time orderer and the stages, one stage at a time. The result is
/// the same as running each row through all stages before the next, whatever the batch size.
class Engine {
 public:
  Engine(const Job& job, const Plan& plan, WorkingState& working, Router& router, KeyCache& cache);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine() = default;

  /// Processes rows [begin, end), whose cells must be valid. Returns the fault that stopped it.
  std::optional<Fault> process(const InputBatch& rows, std::size_t begin, std::size_t end,
                               RowConsumer& consumer, OnFault on_fault);
  /// Releases the held rows and fires the timers that the request's reason covers.
  std::optional<Fault> flush(const FlushRequest& request, RowConsumer& consumer, OnFault on_fault);

  /// Releases a key's held rows, and then drops its states and timers.
  std::optional<Fault> delete_key(std::string_view key, RowConsumer& consumer, OnFault on_fault);

  /// The progress of a drain, which runs in pieces so the caller can commit and evict in between.
  struct Drain {
    /// By shard, the keys in memory that had held rows or timers when the drain began.
    std::vector<std::vector<Slot>> waiting;
    std::uint32_t next_shard = 0;

    [[nodiscard]] bool is_done() const { return next_shard == kShards; }
  };
  [[nodiscard]] Drain start_drain() const;
  /// Drains the next shards. Where a piece ends depends on the waiting rows alone.
  std::optional<Fault> drain_piece(Drain& drain, RowConsumer& consumer, OnFault on_fault);

  /// Whether rows sorted by time and starting at `first` are certain to cause no fault.
  [[nodiscard]] bool accepts_sorted_rows(Time first) const;

  /// Until `end_epoch`, a fault undoes all that was done since this call.
  void set_savepoint();
  /// Clears the savepoint and the undo log, and erases blank and expired keys.
  void end_epoch();
  /// Calls `end_epoch` if any key may have expired.
  void erase_expired_keys();
  /// Calls `end_epoch` if any key may be expired or blank, so that a commit does not count it.
  void prepare_commit();

  /// Whether every stage's states may be used from any worker.
  [[nodiscard]] bool is_parallel() const { return stages_.is_parallel(); }

  /// Calls `use` for each stage in which a key has a state, whether that is in memory or not.
  void find_states(std::string_view key,
                   const std::function<void(const Stage&, const StateArray&, Slot)>& use) const;

 private:
  template <class Try, class Accept>
  std::optional<Fault> process_slices(std::size_t begin, std::size_t end, RowConsumer& consumer,
                                      OnFault on_fault, const Try& attempt, const Accept& accept);
  std::optional<Fault> process_range(const InputBatch& rows, std::size_t begin, std::size_t end,
                                     RowConsumer& consumer, OnFault on_fault,
                                     const RepeatedTime* repeated);
  std::optional<Fault> flush_keys(std::vector<Slot> keys, const FlushRequest& request,
                                  RowConsumer& consumer, OnFault on_fault);
  bool may_fault(const RowBatch& batch, OnFault on_fault);
  const RowBatch& order_and_run(const RowBatch& batch);
  void run_stages(RowBatch& batch, const KeyFlush* key_flush);
  void undo(const Progress& before);
  void deliver_in_arrival_order(const OwnedRowBatch& rows, RowConsumer& consumer);
  [[nodiscard]] std::optional<std::uint64_t> oldest_waiting(Slot slot, bool with_timers) const;
  [[nodiscard]] OwnedRowBatch make_output() const;

  const Job* job_;
  const Plan* plan_;
  WorkingState* working_;
  KeyCache* cache_;
  Attempt attempt_;
  KeyResolver resolver_;
  EventTimeOrderer orderer_;
  StageScheduler stages_;
  Filter filter_;
  UndoLog undo_log_;
  std::optional<Progress> savepoint_;
  /// True while rows from the undo log are replayed. Their causes are not sorted.
  bool is_replaying_ = false;

  // The current slice: its keys, and the rows that have left the stages.
  std::span<const Slot> slots_;
  RowBatch batch_;
  OwnedRowBatch output_;
};

}  // namespace stillwell::detail
