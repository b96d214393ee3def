#include "state/engine/stage_scheduler.hpp"

#include <numeric>
#include <tuple>

#include "state/stages/runners.hpp"

namespace stillwell::detail {

StageScheduler::StageScheduler(const Context& context, Router& router)
    : context_(context), router_(&router) {
  const Plan& plan = *context.plan;
  const RowSchemas& schemas = context.working->schemas;
  const std::size_t count = plan.stages.size();
  context.working->progress.stage_rows.resize(count + 1);
  Worker& first = workers_.emplace_back();
  std::vector<bool> is_parallel;
  for (std::size_t i = 0; i < count; ++i) {
    first.runners.push_back(make_runner(context, i));
    is_parallel.push_back(runner(i).can_share());
  }
  for (std::size_t begin = 0, end = 0; begin < count; begin = end) {
    bool is_one_to_one = true;
    for (; end < count && is_parallel[end] == is_parallel[begin]; ++end) {
      const EmitMode mode = context.job->stages[end].op.signature().emit_mode;
      is_one_to_one &= mode == EmitMode::Row || mode == EmitMode::Lookup;
    }
    groups_.push_back({begin,
                       end,
                       is_parallel[begin],
                       is_one_to_one,
                       {plan, schemas, end, end, OwnedRowBatch::Records::Borrowed},
                       {plan, schemas, end, end, OwnedRowBatch::Records::Borrowed}});
    first.inputs.emplace_back(plan, schemas, begin, begin, OwnedRowBatch::Records::Borrowed);
  }
}

void StageScheduler::add_worker() {
  Worker& worker = workers_.emplace_back();
  for (const StageGroup& group : groups_) {
    worker.inputs.emplace_back(*context_.plan, context_.working->schemas, group.begin, group.begin,
                               OwnedRowBatch::Records::Borrowed);
    for (std::size_t i = group.begin; i < group.end; ++i) {
      worker.runners.push_back(group.is_parallel
                                   ? make_runner(context_, i, workers_.front().runners[i].get())
                                   : nullptr);
    }
  }
}

void StageScheduler::run_serial(RowBatch& batch, const KeyFlush* key_flush) {
  for (const StageGroup& group : groups_) {
    run_stage_group(group, workers_.front(), batch, key_flush);
    merge_counts(group, 1);
  }
  finish(key_flush);
}

void StageScheduler::run(RowBatch& batch, const KeyFlush* key_flush) {
  const std::span<const Slot> slots{batch.slots, batch.size};
  // Rows with a single cause mostly have a single key, so only one worker could run them.
  if (batch.size == 0 || batch.causes[0] == batch.causes[batch.size - 1]) {
    run_serial(batch, key_flush);
    router_->note_rows(slots, false);
    return;
  }
  bool was_parallel = false;
  for (std::size_t i = 0; i < groups_.size(); ++i) {
    StageGroup& group = groups_[i];
    const auto rows = static_cast<double>(batch.size);
    Duration spent{};
    if (is_worth_parallelising(group, batch)) {
      was_parallel = true;
      spent = run_parallel(i, batch, key_flush);
    } else {
      const auto start = Clock::now();
      run_stage_group(group, workers_.front(), batch, key_flush);
      spent = Clock::now() - start;
      merge_counts(group, 1);
    }
    // The estimate at most doubles, because a descheduled thread inflates the measurement.
    if (rows > 0) group.cost = std::min(static_cast<double>(spent.count()) / rows, 2 * group.cost);
  }
  finish(key_flush);
  router_->note_rows(slots, was_parallel);
}

void StageScheduler::run_stage_group(const StageGroup& group, Worker& worker, RowBatch& batch,
                                     const KeyFlush* key_flush) {
  for (worker.stage = group.begin; worker.stage < group.end; ++worker.stage) {
    StageRunner& runner = *worker.runners[worker.stage];
    runner.notes().after_drain = 0;
    runner.notes().unmatched = 0;
    runner.notes().cleared.clear();
    runner.notes().rows_in = batch.size;
    runner.run(batch, key_flush);
    runner.notes().rows_out = batch.size;
  }
}

/// Merges the notes of the first `workers` workers into the working state.
void StageScheduler::merge_counts(const StageGroup& group, std::size_t workers) {
  Progress& progress = context_.working->progress;
  for (std::size_t stage = group.begin; stage < group.end; ++stage) {
    for (std::size_t i = 0; i < workers; ++i) {
      const StageRunner::Notes& notes = workers_[i].runners[stage]->notes();
      if (stage == 0) progress.stage_rows.front() += notes.rows_in;
      progress.stage_rows[stage + 1] += notes.rows_out;
      progress.counters.rows_after_drain += notes.after_drain;
      progress.counters.labels_unmatched += notes.unmatched;
      for (const Slot slot : notes.cleared) context_.working->tables.note_cleared(slot);
    }
  }
}

void StageScheduler::finish(const KeyFlush* key_flush) {
  Progress& progress = context_.working->progress;
  if (key_flush == nullptr || key_flush->reason != KeyFlush::Reason::Expiry) return;
  for (const auto& runner : workers_.front().runners) runner->expire(key_flush->slot);
  ++progress.counters.keys_expired;
}

std::size_t StageScheduler::best_rows() const {
  std::size_t rows = 0;
  for (const auto& each : workers_.front().runners) {
    if (const StateArray* states = each->find_states()) rows = std::max(rows, states->best_rows());
  }
  return rows;
}

bool StageScheduler::is_worth_parallelising(const StageGroup& group, const RowBatch& batch) const {
  // In nanoseconds: a few times what it costs to hand over a row, and to start and join workers.
  constexpr double kMinRowCost = 40;
  constexpr double kMinBatchCost = 30'000;
  return group.is_parallel && router_->threads().size() > 1 && group.cost >= kMinRowCost &&
         group.cost * static_cast<double>(batch.size) >= kMinBatchCost;
}

/// Returns the time that the workers spent in the stages.
Duration StageScheduler::run_parallel(std::size_t index, RowBatch& batch,
                                      const KeyFlush* key_flush) {
  StageGroup& group = groups_[index];
  context_.attempt->was_parallel = true;
  const std::size_t count = router_->threads().size();
  while (workers_.size() < count) add_worker();
  owners_.resize(batch.size);
  router_->threads().run_on_all([&](std::size_t i) {
    const std::size_t begin = batch.size * i / count;
    const std::size_t end = batch.size * (i + 1) / count;
    std::transform(batch.slots + begin, batch.slots + end, owners_.data() + begin,
                   [router = router_](Slot slot) { return router->worker_of(slot); });
  });

  router_->threads().run_on_all([&](std::size_t i) {
    Worker& worker = workers_[i];
    worker.rows.resize(batch.size + 1);
    std::size_t own = 0;
    std::uint32_t* const rows = worker.rows.data();
    for (std::uint32_t row = 0; const std::uint8_t owner : owners_) {
      rows[own] = row++;
      own += owner == i ? 1 : 0;
    }
    worker.rows.resize(own);
    OwnedRowBatch& input = worker.inputs[index];
    input.clear();
    input.append(batch, worker.rows);
    input.view(worker.batch);
    const bool flushes = key_flush != nullptr && router_->worker_of(key_flush->slot) == i;
    const auto start = Clock::now();
    worker.fault.reset();
    try {
      run_stage_group(group, worker, worker.batch, flushes ? key_flush : nullptr);
    } catch (FaultException& faulted) {
      worker.fault = std::move(faulted.fault);
    }
    worker.spent = Clock::now() - start;
  });

  raise_first_fault(count);
  merge_counts(group, count);
  if (group.is_one_to_one) {
    add_columns(group, count, batch);
  } else {
    merge_rows(group, count, batch);
  }
  Duration spent{};
  for (std::size_t i = 0; i < count; ++i) spent += workers_[i].spent;
  return spent;
}

/// Throws the fault that a serial run would have hit first, if any.
void StageScheduler::raise_first_fault(std::size_t workers) {
  std::optional<std::tuple<bool, std::size_t, std::uint32_t>> least;
  Fault first;
  for (std::size_t i = 0; i < workers; ++i) {
    std::optional<Fault>& fault = workers_[i].fault;
    if (!fault) continue;
    const std::tuple rank{!fault->is_interrupt, workers_[i].stage, fault->cause};
    if (!least || rank < *least) {
      least = rank;
      first = std::move(*fault);
    }
    fault.reset();
  }
  if (least) throw FaultException{std::move(first)};
}

/// Merges one column of the workers' batches into the order of the rows that they were given.
void StageScheduler::join_column(std::size_t index, std::size_t workers, OwnedColumn& column) {
  bool is_plain = column.type() <= OutputType::Flag;
  for (std::size_t i = 0; i < workers; ++i) {
    const Column& own = workers_[i].batch.columns[index];
    is_plain &= own.type() == column.type() && own.kinds == nullptr;
  }
  column.clear();
  if (is_plain) {
    column.resize(owners_.size());
    std::visit(
        [&]<class T>(LargeVector<T>& cells) {
          for (std::size_t i = 0; i < workers; ++i) {
            const T* from =
                std::get<std::span<const T>>(workers_[i].batch.columns[index].cells).data();
            for (const std::uint32_t row : workers_[i].rows) cells[row] = *from++;
          }
        },
        column.cells());
    return;
  }
  OwnedColumn all;
  order_.resize(owners_.size());
  for (std::size_t i = 0; i < workers; ++i) {
    auto next = static_cast<std::uint32_t>(all.size());
    for (const std::uint32_t row : workers_[i].rows) order_[row] = next++;
    if (!workers_[i].rows.empty()) all.append(workers_[i].batch.columns[index]);
  }
  column.append(all.view(), order_);
}

void StageScheduler::add_columns(StageGroup& group, std::size_t workers, RowBatch& batch) {
  const std::size_t first = batch.columns.size();
  group.columns.resize(workers_.front().batch.columns.size() - first);
  for (OwnedColumn& column : group.columns) {
    join_column(batch.columns.size(), workers, column);
    batch.columns.push_back(column.view());
  }
}

// One worker has all the rows of a cause, so a stable counting sort by cause gives serial order.
void StageScheduler::merge_rows(StageGroup& group, std::size_t workers, RowBatch& batch) {
  group.gathered.clear();
  for (std::size_t i = 0; i < workers; ++i) group.gathered.append(workers_[i].batch);
  group.gathered.view(batch);
  if (batch.size == 0) return;
  const std::span<const std::uint32_t> causes{batch.causes, batch.size};
  const auto [least, most] = std::ranges::minmax(causes);
  starts_.assign(most - least + 2, 0);
  for (const std::uint32_t cause : causes) ++starts_[cause - least + 1];
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  order_.resize(batch.size);
  for (std::uint32_t row = 0; row < batch.size; ++row) order_[starts_[causes[row] - least]++] = row;
  group.merged.clear();
  group.merged.append(batch, order_);
  group.merged.view(batch);
}

}  // namespace stillwell::detail
