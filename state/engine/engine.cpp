#include "state/engine/engine.hpp"

#include <map>
#include <numeric>
#include <tuple>

namespace stillwell::detail {

Engine::Engine(const Job& job, const Plan& plan, WorkingState& working, Router& router,
               KeyCache& cache)
    : job_(&job),
      plan_(&plan),
      working_(&working),
      cache_(&cache),
      resolver_(job, plan, working, cache),
      orderer_({&job, &plan, &working, &attempt_},
               [this](RowBatch& batch, const KeyFlush& key_flush) {
                 run_stages(batch, &key_flush);
                 output_.append(batch);
               }),
      stages_({&job, &plan, &working, &attempt_}, router),
      filter_(plan, working.schemas, working.progress.counters.rows_filtered),
      undo_log_(plan, working),
      output_(make_output()) {
  working.cold.watch([this](Slot slot) {
    Time clock = kNoTime;
    for (std::size_t i = 0; plan_->needs_order && i < plan_->stages.size(); ++i) {
      clock = std::max(clock, stages_.states(i).clock(slot));
    }
    orderer_.loaded(slot, clock);
  });
}

OwnedRowBatch Engine::make_output() const {
  return {*plan_, working_->schemas, plan_->stages.size(), plan_->stages.size()};
}

// Rows are attempted a slice at a time. After a fault the slice is undone, the rows before the
// fault's cause are processed again, and then the cause alone with the faulty row skipped. Slices
// then double from one row, so that frequent faults do not each cost a whole batch.
template <class Try, class Accept>
std::optional<Fault> Engine::process_slices(std::size_t begin, std::size_t end,
                                            RowConsumer& consumer, OnFault on_fault,
                                            const Try& attempt, const Accept& accept) {
  std::optional<Fault> next;
  std::size_t next_cause = end;
  bool was_parallel = false;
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
    const std::size_t stop = next ? next_cause : std::min(end, begin + size);
    const Progress before = working_->progress;
    ++attempt_.number;
    attempt_.was_parallel = false;
    attempt_.rejected.clear();
    output_.clear();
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
    for (const auto* faults : {&attempt_.rejected, &attempt_.skipped}) {
      for (const Fault& fault : *faults) {
        consumer.reject(fault, before.sequence + fault.cause - begin);
      }
    }
    accept();
    attempt_.skipped.clear();
    size = 2 * (stop - begin);
    begin = stop;
  }
  return std::nullopt;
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
  bool is_protected = false;
  const auto attempt = [&](std::size_t first, std::size_t count) {
    output = nullptr;
    if (!attempt_.skips({})) {
      resolved = &resolver_.resolve(rows, first, count);
      slots_ = {resolved->slots, resolved->size};
      is_protected = repeated != nullptr || may_fault(*resolved, on_fault);
      if (is_protected) undo_log_.protect(slots_, resolver_.created());
      if (repeated != nullptr) orderer_.resolve_repeated_time(*resolved, repeated->shift, chosen);
      output = &order_and_run(*resolved);
      resolved->clocks = orderer_.clocks();
    }
    working_->progress.sequence += count;
  };
  const auto accept = [&] {
    if (output == nullptr) return;
    if (const RowBatch* const kept = filter_.apply(output); kept->size > 0) consumer.deliver(*kept);
    if (savepoint_) return;
    const bool can_replay = is_protected && repeated == nullptr && attempt_.skipped.empty();
    if (!can_replay || !undo_log_.extend(*resolved)) end_epoch();
  };
  return process_slices(begin, end, consumer, on_fault, attempt, accept);
}

bool Engine::may_fault(const RowBatch& batch, OnFault on_fault) {
  if (!plan_->can_fail) return false;
  if (plan_->has_maps || savepoint_) return true;
  return on_fault != OnFault::Reject && orderer_.may_reject(batch);
}

bool Engine::accepts_sorted_rows(Time first) const {
  return plan_->only_checks_order && !plan_->has_maps && !working_->cold.exist() &&
         first >= orderer_.latest();
}

const RowBatch& Engine::order_and_run(const RowBatch& batch) {
  batch_ = plan_->tracks_key_times ? orderer_.process(batch) : batch;
  run_stages(batch_, nullptr);
  if (output_.size() == 0) return batch_;
  output_.append(batch_);
  output_.view(batch_);
  return batch_;
}

void Engine::run_stages(RowBatch& batch, const KeyFlush* key_flush) {
  if (is_replaying_) {
    stages_.run_serial(batch, key_flush);
  } else {
    stages_.run(batch, key_flush);
  }
}

void Engine::undo(const Progress& before) {
  if (savepoint_) {
    undo_log_.rewind_all();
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

std::optional<std::uint64_t> Engine::oldest_waiting(Slot slot, bool with_timers) const {
  std::optional<std::uint64_t> oldest;
  const auto look_in = [&](const std::vector<RowBuffers*>& places) {
    for (const RowBuffers* buffers : places) {
      const RowBuffer& buffer = (*buffers)[slot];
      if (buffer.empty()) continue;
      const std::uint64_t sequence = Record::read(record_in(buffer.row(0))).sequence;
      oldest = std::min(sequence, oldest.value_or(sequence));
    }
  };
  look_in(working_->tables.held());
  if (with_timers) look_in(working_->tables.timers());
  return oldest;
}

std::optional<Fault> Engine::flush(const FlushRequest& request, RowConsumer& consumer,
                                   OnFault on_fault) {
  const bool fires = request.reason != KeyFlush::Reason::Idle;
  const bool takes_all = fires || request.all_idle;
  if (takes_all || job_->idle_timeout) working_->cold.load_waiting(fires);
  std::vector<Slot> keys = takes_all ? std::vector<Slot>{} : orderer_.take_idle();
  if (takes_all && working_->has_waiting()) {
    keys.resize(working_->tables.index().size());
    std::iota(keys.begin(), keys.end(), 0);
  }
  return flush_keys(std::move(keys), request, consumer, on_fault);
}

std::optional<Fault> Engine::delete_key(std::string_view key, RowConsumer& consumer,
                                        OnFault on_fault) {
  end_epoch();
  Slot slot = 0;
  std::vector<Slot> created;
  working_->tables.find_slots(std::span<const std::string_view>{&key, 1}, &slot, created);
  cache_->fetch(created, 0);
  std::optional<Fault> fault = flush_keys({slot}, {KeyFlush::Reason::Idle}, consumer, on_fault);
  if (!fault && working_->tables.index().is_used(slot)) working_->tables.erase(slot);
  return fault;
}

Engine::Drain Engine::start_drain() const {
  if (!working_->has_waiting()) return {.waiting = {}, .next_shard = kShards};
  const KeyedTables& tables = working_->tables;
  Drain drain{std::vector<std::vector<Slot>>(kShards)};
  for (Slot slot = 0; slot < tables.index().size(); ++slot) {
    if (tables.counts(slot).waiting() > 0) drain.waiting[tables.shard(slot)].push_back(slot);
  }
  return drain;
}

std::optional<Fault> Engine::drain_piece(Drain& drain, RowConsumer& consumer, OnFault on_fault) {
  constexpr std::uint64_t kPieceRows = std::uint64_t{1} << 16;
  const KeyedTables& tables = working_->tables;
  std::vector<Slot> keys;
  for (std::uint64_t rows = 0; rows < kPieceRows && !drain.is_done();) {
    const std::uint32_t shard = drain.next_shard++;
    // Since the drain began, a key may have been evicted, and its slot given to another.
    std::vector<Slot> slots = std::move(drain.waiting[shard]);
    std::erase_if(slots, [&](Slot slot) {
      return !tables.index().is_used(slot) || tables.shard(slot) != shard;
    });
    working_->cold.load_waiting(shard, true, slots);
    for (const Slot slot : slots) rows += tables.counts(slot).waiting();
    keys.insert(keys.end(), slots.begin(), slots.end());
  }
  return flush_keys(std::move(keys), {KeyFlush::Reason::Drain}, consumer, on_fault);
}

std::optional<Fault> Engine::flush_keys(std::vector<Slot> keys, const FlushRequest& request,
                                        RowConsumer& consumer, OnFault on_fault) {
  const bool fires = request.reason != KeyFlush::Reason::Idle;
  const bool can_fail = plan_->reorders || plan_->has_maps || savepoint_;
  // Sort by sequence number, because slot order depends on how the store was loaded.
  std::vector<std::pair<std::uint64_t, Slot>> waiting;
  for (const Slot slot : keys) {
    if (const auto oldest = oldest_waiting(slot, fires)) waiting.emplace_back(*oldest, slot);
  }
  if (waiting.empty()) return std::nullopt;
  std::ranges::sort(waiting);
  keys.clear();
  for (const auto& [oldest, slot] : waiting) keys.push_back(slot);

  OwnedRowBatch released = make_output();
  const auto attempt = [&](std::size_t first, std::size_t count) {
    if (!savepoint_) undo_log_.clear();
    slots_ = std::span{keys}.subspan(first, count);
    working_->tables.note_changed(slots_);
    if (can_fail) undo_log_.protect(slots_, {});
    for (std::size_t i = first; i < first + count; ++i) {
      if (i + 1 < keys.size()) orderer_.prefetch(keys[i + 1]);
      orderer_.flush_key({request.reason, keys[i], static_cast<std::uint32_t>(i), request.time});
    }
  };
  const auto accept = [&] {
    output_.view(batch_);
    released.append(batch_);
  };
  std::optional<Fault> fault = process_slices(0, keys.size(), consumer, on_fault, attempt, accept);
  deliver_in_arrival_order(released, consumer);
  for (const Slot slot : keys) {
    orderer_.watch(slot);
    working_->tables.note_cleared(slot);
  }
  if (!savepoint_) end_epoch();
  return fault;
}

// Interleaves the keys in the order in which their rows arrived. Each key's own rows keep the order
// that the stages gave them.
void Engine::deliver_in_arrival_order(const OwnedRowBatch& rows, RowConsumer& consumer) {
  RowBatch batch;
  rows.view(batch);
  std::vector<std::tuple<std::uint64_t, Time, std::uint32_t>> turns;
  turns.reserve(batch.size);
  for (std::uint32_t i = 0, first = 0; i < batch.size; ++i) {
    const Record record = Record::read(batch.records[i]);
    turns.emplace_back(record.sequence, record.from_timer ? batch.times[i] : kNoTime, 0);
    if (i + 1 < batch.size && batch.causes[i + 1] == batch.causes[i]) continue;
    std::ranges::sort(std::span{turns}.subspan(first));
    for (; first <= i; ++first) std::get<std::uint32_t>(turns[first]) = first;
  }
  std::ranges::sort(turns);
  std::vector<std::uint32_t> order;
  order.reserve(turns.size());
  for (const auto& [sequence, time, row] : turns) order.push_back(row);

  constexpr std::size_t kPartRows = 4096;
  OwnedRowBatch part = make_output();
  RowBatch view;
  for (std::size_t first = 0; first < order.size(); first += kPartRows) {
    part.clear();
    part.append(batch, std::span{order}.subspan(first, std::min(kPartRows, order.size() - first)));
    part.view(view);
    view = *filter_.apply(&view);
    view.causes = nullptr;
    if (view.size > 0) consumer.deliver(view);
  }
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

void Engine::find_states(
    std::string_view key,
    const std::function<void(const Stage&, const StateArray&, Slot)>& use) const {
  const KeyedTables& tables = working_->tables;
  const auto slot = tables.index().find(key);
  std::map<std::uint32_t, std::string> stored;
  if (!slot) {
    working_->cold.read(key, [&](std::size_t part, std::string_view bytes) {
      stored[tables.bucket(part, 0).table] = bytes;
    });
  }
  for (std::size_t i = 0; i < job_->stages.size(); ++i) {
    const Stage& stage = job_->stages[i];
    if (slot && !stages_.states(i).is_blank(*slot)) {
      use(stage, stages_.states(i), *slot);
    } else if (const auto found = stored.find(working_->stage_tables[i]); found != stored.end()) {
      use(stage, *stage.op.load_one(found->second), 0);
    }
  }
}

}  // namespace stillwell::detail
