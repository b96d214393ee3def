#include "state/engine/engine.hpp"

#include <bit>

namespace stillwell::detail {

Engine::Engine(const Job& job, const Plan& plan, WorkingState& working, Router& router,
               KeyCache& cache)
    : job_(&job),
      plan_(&plan),
      working_(&working),
      cache_(&cache),
      resolver_(job, plan, working, cache),
      deadlines_(job, plan, working, cache),
      orderer_(context(),
               [this](RowBatch& batch, const KeyFlush& key_flush) {
                 run_stages(batch, &key_flush);
                 output_.append(batch);
               }),
      stages_(context(), router),
      filter_(plan, plan.where, working.schemas),
      undo_log_(plan, working),
      output_(make_output()) {
  working.cold.watch(std::bind_front(&Engine::loaded, this));
}

Context Engine::context() {
  return {job_, plan_, working_, &attempt_, &deadlines_, this, &holders_};
}

void Engine::loaded(Slot slot) {
  Time clock = kNoTime;
  for (std::size_t i = 0; (plan_->needs_order || plan_->has_timers) && i < plan_->stages.size();
       ++i) {
    StageRunner& runner = stages_.runner(i);
    runner.loaded(slot);
    // A stage's own key that has a time has recorded which of its rows were in order.
    const bool is_known = job_->stages[i].by && orderer_.newest(slot) != kNoTime;
    const StateArray* const states = runner.find_states();
    if (states != nullptr && !is_known) clock = std::max(clock, states->clock(slot));
  }
  orderer_.loaded(slot, clock);
  if (!plan_->has_deadlines) return;
  deadlines_.loaded(slot, orderer_.newest(slot));
}

void Engine::find_slots(std::span<const std::string_view> keys, Slot* slots) {
  std::vector<Slot> created;
  working_->tables.find_slots(keys, slots, created);
  cache_->fetch(created, 0);
  if (is_protected_) undo_log_.protect({slots, keys.size()}, created);
}

/// Prepares keys that have no row in the slice for changes.
void Engine::touch(std::span<const Slot> keys) {
  working_->tables.note_changed(keys);
  if (is_protected_) undo_log_.protect(keys, {});
  touched_.assign(keys.begin(), keys.end());
}

OwnedRowBatch Engine::make_output() const {
  return {*plan_, working_->schemas, plan_->stages.size(), plan_->stages.size()};
}

// Short slices stay in the cache between stages, but grouping rows by key needs long ones.
std::size_t Engine::slice_rows() const {
  constexpr std::size_t kPiece = KeyLookahead::kPieceRows;
  if (plan_->is_row_at_a_time) return 1;
  return plan_->whole_rows ? kPiece : std::bit_ceil(std::max(kPiece, stages_.best_rows()));
}

// Rows are attempted a slice at a time. After a fault the slice is undone, the rows before the
// fault's cause are processed again, and then the cause alone with the faulty row skipped. Slices
// then double from one row, so that frequent faults do not each cost a whole batch.
std::optional<Fault> Engine::process_slices(std::size_t begin, std::size_t end,
                                            RowConsumer& consumer, OnFault on_fault,
                                            const Try& attempt,
                                            const std::function<void()>& accept) {
  std::optional<Fault> next;
  std::size_t next_cause = end;
  bool was_parallel = false;
  const std::size_t grid = slice_rows();
  attempt_.has_rejects = on_fault == OnFault::Reject;
  attempt_.skipped.clear();
  for (std::size_t size = end - begin; begin < end;) {
    if (next && next_cause == begin) {
      if (on_fault != OnFault::Reject) return next;
      // A parallel run may identify the row differently, so reproduce the fault serially first.
      if (!was_parallel) attempt_.skipped.push_back(std::move(*next));
      next.reset();
      next_cause = end;
      size = 1;
    }
    const std::size_t limit = attempt_.input != nullptr ? ((begin / grid) + 1) * grid : end;
    const std::size_t stop = next ? next_cause : std::min({end, begin + size, limit});
    const Progress before = working_->progress;
    ++attempt_.number;
    attempt_.was_parallel = false;
    attempt_.rejected.clear();
    output_.clear();
    touched_.clear();
    try {
      attempt(begin, stop - begin);
    } catch (FaultException& faulted) {
      next = std::move(faulted.fault);
      was_parallel = attempt_.was_parallel;
      undo(before);
      if (on_fault == OnFault::UndoAll) return next;
      next_cause = next->cause;
      if (!next->is_interrupt) continue;
      next->cause = static_cast<std::uint32_t>(begin);
      return next;
    }
    finish_attempt(consumer, before.sequence - begin);
    accept();
    attempt_.skipped.clear();
    size = std::min(end, 2 * (stop == limit ? size : stop - begin));
    begin = stop;
  }
  return std::nullopt;
}

/// A fault's sequence number is `first_sequence` plus its cause.
void Engine::finish_attempt(RowConsumer& consumer, std::uint64_t first_sequence) {
  deadlines_.settle();
  for (const Slot slot : touched_) {
    if (job_->ttl) orderer_.watch(slot);
    if (plan_->has_maps) working_->tables.note_cleared(slot);
  }
  for (const auto* faults : {&attempt_.rejected, &attempt_.skipped}) {
    for (const Fault& fault : *faults) consumer.reject(fault, first_sequence + fault.cause);
  }
}

// A row with an ambiguous local time is processed alone, since the earlier rows disambiguate it.
std::optional<Fault> Engine::process(const InputBatch& rows, std::size_t begin, std::size_t end,
                                     RowConsumer& consumer, OnFault on_fault) {
  const std::vector<RepeatedTime>& all = rows.typed->repeated_times;
  for (auto repeated = std::ranges::lower_bound(all, begin, {}, &RepeatedTime::row);
       repeated != all.end() && repeated->row < end; ++repeated) {
    if (auto fault = process_range(rows, begin, repeated->row, consumer, on_fault, nullptr))
      return fault;
    begin = repeated->row + 1;
    if (auto fault = process_range(rows, begin - 1, begin, consumer, on_fault, &*repeated))
      return fault;
  }
  return process_range(rows, begin, end, consumer, on_fault, nullptr);
}

std::optional<Fault> Engine::process_range(const InputBatch& rows, std::size_t begin,
                                           std::size_t end, RowConsumer& consumer, OnFault on_fault,
                                           const RepeatedTime* repeated) {
  // The undo log cannot replay the choice of an ambiguous time, so the row gets its own epoch.
  if (repeated != nullptr && !savepoint_) undo_log_.clear();
  Time chosen;
  RowBatch* resolved = nullptr;
  const RowBatch* output = nullptr;
  const auto attempt = [&](std::size_t first, std::size_t count) {
    output = nullptr;
    if (!attempt_.skips({})) {
      resolved = &resolver_.resolve(rows, first, count);
      slots_ = {resolved->slots, resolved->size};
      is_protected_ = repeated != nullptr || may_fault(*resolved, on_fault);
      if (is_protected_) undo_log_.protect(slots_, resolver_.created());
      if (repeated != nullptr) orderer_.resolve_repeated_time(*resolved, repeated->shift, chosen);
      if (plan_->has_deadlines) {
        touch(deadlines_.begin(static_cast<std::uint32_t>(first), resolver_.clocks(),
                               working_->progress.sequence + 1));
      }
      output = &order_and_run(*resolved);
    }
    working_->progress.sequence += count;
  };
  const auto accept = [&] {
    if (output == nullptr) return;
    deliver(*output, consumer, true);
    if (savepoint_) return;
    const bool can_replay =
        is_protected_ && repeated == nullptr && attempt_.skipped.empty() && !plan_->crosses_keys();
    if (!can_replay || !undo_log_.extend(*resolved)) end_epoch();
  };
  attempt_.input = &rows;
  std::optional<Fault> fault = process_slices(begin, end, consumer, on_fault, attempt, accept);
  attempt_.input = nullptr;
  if (job_->idle_timeout) last_row_at_ = steady_wall_clock();
  idle_start_ = kNoTime;
  keys_ahead_.clear();
  return fault;
}

void Engine::deliver(const RowBatch& batch, RowConsumer& consumer, bool has_causes) {
  const RowBatch* const kept = filter_.apply(&batch);
  working_->progress.counters.rows_filtered += batch.size - kept->size;
  if (kept->size == 0) return;
  if (has_causes) {
    consumer.deliver(*kept);
    return;
  }
  RowBatch released = *kept;
  released.causes = nullptr;
  consumer.deliver(released);
}

bool Engine::may_fault(const RowBatch& batch, OnFault on_fault) {
  if (!plan_->can_fail) return false;
  if (plan_->stages_can_fail || savepoint_) return true;
  return on_fault != OnFault::Reject && orderer_.may_reject(batch);
}

bool Engine::accepts_sorted_rows(Time first) const {
  return plan_->only_checks_order && !plan_->stages_can_fail && !working_->cold.exist() &&
         first >= orderer_.latest();
}

const RowBatch& Engine::order_and_run(const RowBatch& batch) {
  batch_ = orderer_.process(batch);
  batch_.clocks = nullptr;
  deadlines_.end_rows();
  run_stages(batch_, nullptr);
  if (output_.size() == 0) return batch_;
  output_.append(batch_);
  output_.view(batch_);
  return batch_;
}

void Engine::run_stages(RowBatch& batch, const KeyFlush* key_flush) {
  Ticks& ticks = deadlines_.ticks();
  ticks.until = key_flush != nullptr ? key_flush->cause : ticks.end();
  if (is_replaying_) {
    stages_.run_serial(batch, key_flush);
  } else {
    stages_.run(batch, key_flush);
  }
}

void Engine::undo(const Progress& before) {
  // If rows change other keys than their own, no key can be replayed alone. Each slice is then an
  // epoch.
  if (savepoint_ || plan_->crosses_keys()) {
    undo_log_.rewind_all();
    deadlines_.abandon(undo_log_.copied());
    working_->progress = std::exchange(savepoint_, {}).value_or(before);
    undo_log_.clear();
    return;
  }
  OwnedRowBatch replay{*plan_, working_->schemas, 0, 0};
  undo_log_.rewind(slots_, replay);
  RowBatch batch;
  replay.view(batch);
  // The skip list belongs to the current cause, and must not apply to the replayed rows.
  std::vector<Fault> skipped = std::exchange(attempt_.skipped, {});
  is_replaying_ = true;
  try {
    if (batch.size > 0) order_and_run(batch);
  } catch (const FaultException& faulted) {
    const Fault& fault = faulted.fault;
    throw HandlerError(fault.problem.text() +
                           ". The handler accepted this row earlier, but failed when the row was "
                           "replayed to undo a later one. Nothing more was committed",
                       fault.thrown);
  }
  is_replaying_ = false;
  attempt_.skipped = std::move(skipped);
  working_->progress = before;
  undo_log_.clear();
}

void Engine::set_savepoint() {
  undo_log_.clear();
  savepoint_ = working_->progress;
}

void Engine::end_epoch() {
  savepoint_.reset();
  undo_log_.clear();
  working_->tables.erase_blank_keys();
  for (const Slot slot : orderer_.take_expired()) {
    if (oldest_waiting(slot, true)) continue;  // Held rows and timers still need the states.
    working_->tables.erase(slot);
    ++working_->progress.counters.keys_expired;
  }
  if (job_->ttl) cache_->expire(orderer_.expiry_limit(working_->progress.clock.now));
}

void Engine::erase_expired_keys() {
  if (orderer_.may_have_expired()) end_epoch();
}

void Engine::prepare_commit() {
  if (orderer_.may_have_expired() || working_->tables.may_have_blank_keys()) end_epoch();
}

void Engine::find_state(std::size_t stage, std::string_view key,
                        const std::function<void(const StateArray&, Slot)>& use) const {
  const KeyedTables& tables = working_->tables;
  const AnyOperator& op = job_->stages[stage].op;
  const StateArray* const states = stages_.runner(stage).find_states();
  if (states == nullptr) {
    const LookupRows& rows = working_->lookups[stage];
    const std::size_t prefix = key_space(*job_, job_->stages[stage]).prefix.size();
    if (const auto row = rows.find(key.substr(prefix))) use(*op.load_one(rows.bytes(row)), 0);
  } else if (const auto slot = tables.index().find(key)) {
    if (!states->is_blank(*slot)) use(*states, *slot);
  } else {
    working_->cold.read(working_->stage_tables[stage], key,
                        [&](std::string_view bytes) { use(*op.load_one(bytes), 0); });
  }
}

}  // namespace stillwell::detail
