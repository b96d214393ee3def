#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "state/engine/event_time_orderer.hpp"
#include "state/engine/filter.hpp"
#include "state/engine/key_resolver.hpp"
#include "state/engine/stage_scheduler.hpp"
#include "state/engine/undo_log.hpp"

namespace stillwell::detail {

/// Where an engine's rows end up. It is given only what will not be undone, unless the engine is
/// pinned.
class RowConsumer {
 public:
  virtual ~RowConsumer() = default;

  /// The flow has every stage's lanes. It has no causes if a drain released it.
  virtual void deliver(const RowBatch& batch) = 0;
  /// `sequence` is that of the fault's cause.
  virtual void reject(const Fault& fault, std::uint64_t sequence) = 0;
};

enum class OnFault : std::uint8_t {
  /// The row goes to the outlet's rejects, and the others go on.
  Reject,
  /// The rows before its cause are taken, and no others.
  StopAtRow,
  /// None of the call's rows are taken.
  TakeNothing,
};

/// Takes rows through the gate and the stages, a stage at a time over a batch. Whatever the batch,
/// the result is that of taking each row through all stages before the next.
class Engine {
 public:
  Engine(const Job& job, const Plan& plan, WorkingState& working, Router& router, KeyCache& cache);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine() = default;

  /// Takes rows `begin` to `end`, whose cells must be good. Returns the fault that stopped it.
  std::optional<Fault> process(const InputBatch& rows, std::size_t begin, std::size_t end,
                               RowConsumer& consumer, OnFault on_fault);
  /// Releases held rows and fires timers, as far as the sweep's reason goes.
  std::optional<Fault> flush(const FlushRequest& request, RowConsumer& consumer, OnFault on_fault);

  /// Releases a key's held rows, and then drops its states and timers.
  std::optional<Fault> delete_key(std::string_view key, RowConsumer& consumer, OnFault on_fault);

  /// A drain, a piece at a time, so that the caller can commit and evict keys in between.
  struct Drain {
    /// The keys that were in memory with something waiting, by shard.
    std::vector<std::vector<Slot>> waiting;
    std::uint32_t next_shard = 0;

    [[nodiscard]] bool is_done() const { return next_shard == kShards; }
  };
  [[nodiscard]] Drain start_drain() const;
  /// Drains the next shards. Where a piece ends depends on the waiting rows alone.
  std::optional<Fault> drain_piece(Drain& drain, RowConsumer& consumer, OnFault on_fault);

  /// Whether rows that are in order of time, and start at `first`, will surely all be taken.
  [[nodiscard]] bool accepts_sorted_rows(Time first) const;

  /// Until `end_epoch`, a fault undoes all that was done since this call.
  void set_savepoint();
  /// Ends the journal's epoch, and frees the keys that have expired.
  void end_epoch();
  /// Frees them, and ends the epoch only if there are any.
  void erase_expired_keys();
  /// The same, so that a commit counts no key that has nothing to store.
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
  const RowBatch& pass(const RowBatch& batch);
  void run_stages(RowBatch& batch, const KeyFlush* key_flush);
  void undo(const Progress& before);
  const RowBatch* filter(const RowBatch* batch);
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
  /// Whether rows from the journal are being taken again. Their causes are in no order.
  bool is_replaying_ = false;

  // The present slice: its keys, and what has left the stages.
  std::span<const Slot> slots_;
  RowBatch batch_;
  OwnedRowBatch output_;
};

}  // namespace stillwell::detail
