#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "state/engine/router.hpp"
#include "state/stages/stage_runner.hpp"

namespace stillwell::detail {

/// Runs batches through a job's stages. When parallelism is worthwhile, each worker processes the
/// rows of its own shards, and the results are merged into the order of a serial run.
class StageScheduler {
 public:
  /// Adds the stages' tables to the working state.
  StageScheduler(const Context& context, Router& router);

  /// As `StageRunner::run`, for all stages. `causes` must be sorted. Throws `FaultException`.
  void run(RowBatch& batch, const KeyFlush* key_flush);
  /// As `run`, but only on the calling thread, and `causes` may be in any order.
  void run_serial(RowBatch& batch, const KeyFlush* key_flush);

  [[nodiscard]] bool is_parallel() const {
    return std::ranges::all_of(groups_, &StageGroup::is_parallel);
  }
  /// The largest of the stages' `StateArray::best_rows`.
  [[nodiscard]] std::size_t best_rows() const;
  [[nodiscard]] StageRunner& runner(std::size_t stage) const {
    return *workers_.front().runners[stage];
  }

 private:
  using Clock = std::chrono::steady_clock;

  /// Consecutive stages, of which all or none can run in parallel.
  struct StageGroup {
    std::size_t begin;
    std::size_t end;
    bool is_parallel;
    /// Whether rows only gain columns, and are never held, dropped or repeated.
    bool is_one_to_one;
    /// The workers' results: concatenated, and then sorted by cause.
    OwnedRowBatch gathered;
    OwnedRowBatch merged;
    /// The added columns. Used instead of `gathered` and `merged` if `is_one_to_one`.
    std::vector<OwnedColumn> columns{};
    /// Recent nanoseconds per row. It starts high so that a costly first batch runs in parallel.
    double cost = 1000;
  };

  struct Worker {
    /// Indexed by stage. Null for a stage that only the first worker may run.
    std::vector<std::unique_ptr<StageRunner>> runners;
    /// Indexed by stage group.
    std::vector<OwnedRowBatch> inputs;

    // The worker's share of the current batch, and the outcome.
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
  void join_column(std::size_t index, std::size_t workers, OwnedColumn& column);
  void add_columns(StageGroup& group, std::size_t workers, RowBatch& batch);
  void merge_rows(StageGroup& group, std::size_t workers, RowBatch& batch);

  Context context_;
  Router* router_;
  std::vector<StageGroup> groups_;
  /// Never shrinks. The first worker also does all serial work.
  std::deque<Worker> workers_;
  std::vector<std::uint8_t> owners_;
  std::vector<std::uint32_t> order_;
  std::vector<std::uint32_t> starts_;
};

}  // namespace stillwell::detail
