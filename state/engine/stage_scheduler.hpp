#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "state/engine/router.hpp"
#include "state/engine/stage_runner.hpp"

namespace stillwell::detail {

/// Takes flows through a job's stages. Where that pays, each worker takes the rows of its own
/// shards, and their results are put back in the one order.
class StageScheduler {
 public:
  /// Adds the stages' tables to the working state.
  StageScheduler(const Context& context, Router& router);

  /// As `StageRunner::run`, for all the stages. The flow's causes must not fall. Throws
  /// `FaultException`.
  void run(RowBatch& batch, const KeyFlush* key_flush);
  /// The same on the calling thread alone, for any flow.
  void run_here(RowBatch& batch, const KeyFlush* key_flush);

  [[nodiscard]] bool is_parallel() const {
    return std::ranges::all_of(groups_, &StageGroup::is_parallel);
  }
  [[nodiscard]] StateArray& states(std::size_t stage) const {
    return workers_.front().runners[stage]->states();
  }

 private:
  /// Stages in a row, of which all or none can run on several workers.
  struct StageGroup {
    std::size_t begin;
    std::size_t end;
    bool is_parallel;
    /// Whether rows only gain lanes, and are never held, dropped or repeated.
    bool keeps_rows;
    /// The workers' results one after another, and then in order.
    OwnedRowBatch gathered;
    OwnedRowBatch merged;
    /// In their place, if it keeps its rows.
    std::vector<OwnedColumn> columns{};
    /// Nanoseconds a row, lately. It starts high, so that a costly first batch is spread too.
    double cost = 1000;
  };

  struct Worker {
    /// By stage, and null for one that only the first worker may run.
    std::vector<std::unique_ptr<StageRunner>> runners;
    /// By leg.
    std::vector<OwnedRowBatch> inputs;

    // Its part of the present flow, and what came of it.
    std::vector<std::uint32_t> rows;
    RowBatch batch;
    std::size_t stage = 0;
    std::optional<Fault> fault;
    Duration spent{};
  };

  void add_worker();
  static void run_stage_group(const StageGroup& group, Worker& worker, RowBatch& batch,
                              const KeyFlush* key_flush);
  void merge_counts(const StageGroup& group, std::size_t workers);
  void finish(const KeyFlush* key_flush);
  [[nodiscard]] bool is_worth_parallelising(const StageGroup& group, const RowBatch& batch) const;
  Duration run_parallel(std::size_t index, RowBatch& batch, const KeyFlush* key_flush);
  void raise_first_fault(std::size_t workers);
  void add_columns(StageGroup& group, std::size_t workers, RowBatch& batch);
  void merge_rows(StageGroup& group, std::size_t workers, RowBatch& batch);

  Context context_;
  Router* router_;
  std::vector<StageGroup> groups_;
  /// As many as there have ever been. The first also runs whatever is not spread.
  std::deque<Worker> workers_;
  std::vector<std::uint8_t> owners_;
  std::vector<std::uint32_t> order_;
  std::vector<std::uint32_t> starts_;
};

}  // namespace stillwell::detail
