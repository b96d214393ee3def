#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "state/engine/event_time_orderer.hpp"
#include "state/engine/key_resolver.hpp"
#include "state/engine/stage_scheduler.hpp"
#include "state/engine/undo_log.hpp"
#include "state/rows/filter.hpp"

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
class Engine final : KeyAccess {
 public:
  Engine(const Job& job, const Plan& plan, WorkingState& working, Router& router, KeyCache& cache);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine() override = default;

  /// Call once the working state has been recovered.
  void start() { deadlines_.start(); }
  /// Call when an edit has changed stored keys of this shard.
  void note_edit(std::uint32_t shard) { deadlines_.invalidate(shard); }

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

  /// The input passes through the stages in slices that end at multiples of this.
  [[nodiscard]] std::size_t slice_rows() const;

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

  /// The stream clock at which a key that is in memory next has something due, or `kNoTime`.
  [[nodiscard]] Time next_deadline(std::string_view key) const {
    const auto slot = working_->tables.index().find(key);
    return slot && plan_->has_deadlines ? deadlines_.due(*slot) : kNoTime;
  }
  /// Calls `use` if a key has a state in a stage, whether that is in memory or not.
  void find_state(std::size_t stage, std::string_view key,
                  const std::function<void(const StateArray&, Slot)>& use) const;

 private:
  /// Runs `count` rows or keys from `first` on, and may throw `FaultException`.
  using Try = std::function<void(std::size_t first, std::size_t count)>;

  void find_slots(std::span<const std::string_view> keys, Slot* slots) override;
  Arrival arrive(Slot slot, Time time, Time clock, bool checks_order) override {
    return orderer_.arrive(slot, time, clock, checks_order);
  }
  void come_back(Slot slot, Time time, Time clock) override {
    orderer_.come_back(slot, time, clock);
  }

  [[nodiscard]] Context context();
  void loaded(Slot slot);
  std::optional<Fault> process_slices(std::size_t begin, std::size_t end, RowConsumer& consumer,
                                      OnFault on_fault, const Try& attempt,
                                      const std::function<void()>& accept);
  void finish_attempt(RowConsumer& consumer, std::uint64_t first_sequence);
  void touch(std::span<const Slot> keys);
  void deliver(const RowBatch& batch, RowConsumer& consumer, bool has_causes);
  std::optional<Fault> process_range(const InputBatch& rows, std::size_t begin, std::size_t end,
                                     RowConsumer& consumer, OnFault on_fault,
                                     const RepeatedTime* repeated);

  // These are in flush.cpp.
  std::optional<Fault> flush_keys(std::vector<Slot> keys, const FlushRequest& request,
                                  RowConsumer& consumer, OnFault on_fault,
                                  std::optional<std::size_t> only = {});
  std::optional<Fault> flush_stage_by_stage(const std::vector<Slot>& keys,
                                            const FlushRequest& request, RowConsumer& consumer,
                                            OnFault on_fault);
  std::optional<Fault> run_tick(const std::function<void()>& begin, RowConsumer& consumer,
                                OnFault on_fault);
  std::optional<Fault> advance_clock(Time time, RowConsumer& consumer, OnFault on_fault);
  std::optional<Fault> follow_wall_clock(RowConsumer& consumer, OnFault on_fault);
  std::optional<Fault> advance_keys_ahead(Duration quiet, RowConsumer& consumer, OnFault on_fault);
  [[nodiscard]] std::vector<Slot> waiting_keys() const;
  /// Whether no row has come for `idle_timeout`.
  [[nodiscard]] bool is_quiet() const;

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
  std::vector<Holder> holders_;
  KeyResolver resolver_;
  Deadlines deadlines_;
  EventTimeOrderer orderer_;
  StageScheduler stages_;
  Filter filter_;
  UndoLog undo_log_;
  std::optional<Progress> savepoint_;
  /// True while rows from the undo log are replayed. Their causes are not sorted.
  bool is_replaying_ = false;

  /// The steady wall clock at the last row and, once the input is quiet, the stream clock then.
  Time last_row_at_ = steady_wall_clock();
  Time idle_start_ = kNoTime;
  /// The waiting keys whose newest time was then ahead of the stream clock.
  std::vector<Slot> keys_ahead_;

  // The current slice: its keys, whether the undo log covers it, the keys that it changes without a
  // row, and the rows that have left the stages.
  std::span<const Slot> slots_;
  bool is_protected_ = false;
  std::vector<Slot> touched_;
  Time clock_ = kNoTime;
  RowBatch batch_;
  OwnedRowBatch output_;
};

}  // namespace stillwell::detail
