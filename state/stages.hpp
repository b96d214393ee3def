#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "state/router.hpp"
#include "state/step.hpp"

namespace stillwell::detail {

/// Takes flows through a job's stages. Where that pays, each worker takes the rows of its own
/// shards, and their results are put back in the one order.
class Stages {
 public:
  /// Adds the stages' tables to the working state.
  Stages(const Context& context, Router& router);

  /// As `Step::run`, for all the stages. The flow's causes must not fall. Throws `Faulted`.
  void run(Flow& flow, const Closing* closing);
  /// The same on the calling thread alone, for any flow.
  void run_here(Flow& flow, const Closing* closing);

  [[nodiscard]] bool can_spread() const { return std::ranges::all_of(legs_, &Leg::can_spread); }
  [[nodiscard]] StateArray& states(std::size_t stage) const {
    return workers_.front().steps[stage]->states();
  }

 private:
  /// Stages in a row, of which all or none can run on several workers.
  struct Leg {
    std::size_t begin;
    std::size_t end;
    bool can_spread;
    /// Whether rows only gain lanes, and are never held, dropped or repeated.
    bool keeps_rows;
    /// The workers' results one after another, and then in order.
    FlowBuffer gathered;
    FlowBuffer merged;
    /// In their place, if it keeps its rows.
    std::vector<OwnedColumn> lanes{};
    /// Nanoseconds a row, lately. It starts high, so that a costly first batch is spread too.
    double cost = 1000;
  };

  struct Worker {
    /// By stage, and null for one that only the first worker may run.
    std::vector<std::unique_ptr<Step>> steps;
    /// By leg.
    std::vector<FlowBuffer> inputs;

    // Its part of the present flow, and what came of it.
    std::vector<std::uint32_t> rows;
    Flow flow;
    std::size_t stage = 0;
    std::optional<Fault> fault;
    Duration spent{};
  };

  void add_worker();
  static void run_leg(const Leg& leg, Worker& worker, Flow& flow, const Closing* closing);
  void hand_in(const Leg& leg, std::size_t workers);
  void finish(const Closing* closing);
  [[nodiscard]] bool is_worth_spreading(const Leg& leg, const Flow& flow) const;
  Duration spread(std::size_t index, Flow& flow, const Closing* closing);
  void raise_first_fault(std::size_t workers);
  void add_lanes(Leg& leg, std::size_t workers, Flow& flow);
  void merge_rows(Leg& leg, std::size_t workers, Flow& flow);

  Context context_;
  Router* router_;
  std::vector<Leg> legs_;
  /// As many as there have ever been. The first also runs whatever is not spread.
  std::deque<Worker> workers_;
  std::vector<std::uint8_t> owners_;
  std::vector<std::uint32_t> order_;
  std::vector<std::uint32_t> starts_;
};

}  // namespace stillwell::detail
