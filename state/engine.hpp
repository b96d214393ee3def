#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "state/arrivals.hpp"
#include "state/gate.hpp"
#include "state/journal.hpp"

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
  Engine(const Job& job, const Plan& plan, Working& working);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine() = default;

  /// Called once, after the working state is loaded.
  void start();

  /// Takes rows `begin` to `end`, whose cells must be good. Returns the fault that stopped it.
  std::optional<Fault> take(const Arrivals& rows, std::size_t begin, std::size_t end,
                            Outlet& outlet, OnFault on_fault);
  /// Releases all held rows and fires all timers, or releases the rows of the idle keys.
  std::optional<Fault> release(Closing::Reason reason, Outlet& outlet, OnFault on_fault);

  /// Until `settle`, a fault undoes all that was done since this call.
  void pin();
  /// Ends the journal's epoch, and frees the keys that have expired.
  void settle();
  /// Frees them, and ends the epoch only if there are any.
  void tidy();

  /// A key's states by stage, or null.
  [[nodiscard]] Value show(std::string_view key) const;

 private:
  template <class Try, class Accept>
  std::optional<Fault> in_slices(std::size_t begin, std::size_t end, Outlet& outlet,
                                 OnFault on_fault, const Try& attempt, const Accept& accept);
  bool may_fault(OnFault on_fault);
  void enter(const Arrivals& rows, std::size_t begin, std::size_t count);
  void enter_lanes(const TypedRows& typed, std::size_t begin, std::size_t count);
  const Flow& pass(const Flow& flow);
  void run_steps(Flow& flow, const Closing* closing);
  void undo(const Progress& before);
  void deliver_in_arrival_order(const FlowBuffer& rows, Outlet& outlet) const;
  [[nodiscard]] std::optional<std::uint64_t> oldest_waiting(Slot slot, bool with_timers) const;
  [[nodiscard]] FlowBuffer make_output() const;

  const Job* job_;
  const Plan* plan_;
  Working* working_;
  Attempt attempt_;
  Gate gate_;
  std::vector<std::unique_ptr<Step>> steps_;
  Journal journal_;
  std::optional<Progress> pinned_;

  // The present slice: its keys, its rows as they entered, and what has left the stages.
  std::span<const Slot> slots_;
  Flow entered_;
  Flow flow_;
  FlowBuffer output_;
  std::vector<std::uint32_t> counting_;
  std::vector<OwnedColumn> scalar_lanes_;
  Buffer record_bytes_;
  std::vector<std::size_t> record_ends_;
  std::vector<std::string_view> records_;
};

}  // namespace stillwell::detail
