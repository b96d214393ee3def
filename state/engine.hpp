#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "state/entrance.hpp"
#include "state/filter.hpp"
#include "state/gate.hpp"
#include "state/journal.hpp"
#include "state/stages.hpp"

namespace stillwell::detail {

/// Where an engine's rows end up. It is given only what will not be undone, unless the engine is
/// pinned.
class Outlet {
 public:
  virtual ~Outlet() = default;

  /// The flow has every stage's lanes. It has no causes if a drain released it.
  virtual void deliver(const Flow& flow) = 0;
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
  Engine(const Job& job, const Plan& plan, Working& working, Router& router, Residence& residence);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine() = default;

  /// Takes rows `begin` to `end`, whose cells must be good. Returns the fault that stopped it.
  std::optional<Fault> take(const Arrivals& rows, std::size_t begin, std::size_t end,
                            Outlet& outlet, OnFault on_fault);
  /// Releases held rows and fires timers, as far as the sweep's reason goes.
  std::optional<Fault> release(const Sweep& sweep, Outlet& outlet, OnFault on_fault);

  /// Releases a key's held rows, and then drops its states and timers.
  std::optional<Fault> delete_key(std::string_view key, Outlet& outlet, OnFault on_fault);

  /// A drain, a piece at a time, so that the caller can commit and evict keys in between.
  struct Drain {
    /// The keys that were in memory with something waiting, by shard.
    std::vector<std::vector<Slot>> waiting;
    std::uint32_t next_shard = 0;

    [[nodiscard]] bool is_done() const { return next_shard == kShards; }
  };
  [[nodiscard]] Drain start_drain() const;
  /// Drains the next shards. Where a piece ends depends on the waiting rows alone.
  std::optional<Fault> drain_piece(Drain& drain, Outlet& outlet, OnFault on_fault);

  /// Whether rows that are in order of time, and start at `first`, will surely all be taken.
  [[nodiscard]] bool takes_sorted_rows(Time first) const;

  /// Until `settle`, a fault undoes all that was done since this call.
  void pin();
  /// Ends the journal's epoch, and frees the keys that have expired.
  void settle();
  /// Frees them, and ends the epoch only if there are any.
  void tidy();
  /// The same, so that a commit counts no key that has nothing to store.
  void tidy_for_commit();

  /// Whether every stage's states may be used from any worker.
  [[nodiscard]] bool can_spread() const { return stages_.can_spread(); }

  /// Calls `use` for each stage in which a key has a state, whether that is in memory or not.
  void find_states(std::string_view key,
                   const std::function<void(const Stage&, const StateArray&, Slot)>& use) const;

 private:
  template <class Try, class Accept>
  std::optional<Fault> in_slices(std::size_t begin, std::size_t end, Outlet& outlet,
                                 OnFault on_fault, const Try& attempt, const Accept& accept);
  std::optional<Fault> take_part(const Arrivals& rows, std::size_t begin, std::size_t end,
                                 Outlet& outlet, OnFault on_fault, const RepeatedTime* repeated);
  std::optional<Fault> release_keys(std::vector<Slot> keys, const Sweep& sweep, Outlet& outlet,
                                    OnFault on_fault);
  bool may_fault(const Flow& flow, OnFault on_fault);
  const Flow& pass(const Flow& flow);
  void run_stages(Flow& flow, const Closing* closing);
  void undo(const Progress& before);
  const Flow* filter(const Flow* flow);
  void deliver_in_arrival_order(const FlowBuffer& rows, Outlet& outlet);
  [[nodiscard]] std::optional<std::uint64_t> oldest_waiting(Slot slot, bool with_timers) const;
  [[nodiscard]] FlowBuffer make_output() const;

  const Job* job_;
  const Plan* plan_;
  Working* working_;
  Residence* residence_;
  Attempt attempt_;
  Entrance entrance_;
  Gate gate_;
  Stages stages_;
  Filter filter_;
  Journal journal_;
  std::optional<Progress> pinned_;
  /// Whether rows from the journal are being taken again. Their causes are in no order.
  bool is_replaying_ = false;

  // The present slice: its keys, and what has left the stages.
  std::span<const Slot> slots_;
  Flow flow_;
  FlowBuffer output_;
};

}  // namespace stillwell::detail
