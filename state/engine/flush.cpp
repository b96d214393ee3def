// What an engine does without input rows: drains, idle timeouts, and advances of the stream clock.

#include <tuple>

#include "state/engine/engine.hpp"

namespace stillwell::detail {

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

std::vector<Slot> Engine::waiting_keys() const {
  const KeyedTables& tables = working_->tables;
  std::vector<Slot> keys;
  for (Slot slot = 0; working_->has_waiting() && slot < tables.index().size(); ++slot) {
    if (tables.counts(slot).waiting() > 0) keys.push_back(slot);
  }
  return keys;
}

std::optional<Fault> Engine::flush(const FlushRequest& request, RowConsumer& consumer,
                                   OnFault on_fault) {
  if (request.moves_clock) return advance_clock(request.time, consumer, on_fault);
  const bool fires = request.reason != KeyFlush::Reason::Idle;
  const bool takes_all = fires || request.all_idle;
  // One key's rows must not overtake the others' on their way to a stage with its own key.
  if (!takes_all && plan_->has_other_keys && job_->max_delay && !is_quiet()) return std::nullopt;
  if (takes_all || job_->idle_timeout) working_->cold.load_waiting(fires);
  std::vector<Slot> keys = takes_all ? waiting_keys() : orderer_.take_idle();
  std::optional<Fault> fault = plan_->has_other_keys
                                   ? flush_stage_by_stage(keys, request, consumer, on_fault)
                                   : flush_keys(std::move(keys), request, consumer, on_fault);
  return fault || takes_all ? fault : follow_wall_clock(consumer, on_fault);
}

// One key's rows go to other keys here, so each buffer is emptied for all keys before the next, and
// where rows are sorted by time, in that order across the keys.
std::optional<Fault> Engine::flush_stage_by_stage(const std::vector<Slot>& keys,
                                                  const FlushRequest& request,
                                                  RowConsumer& consumer, OnFault on_fault) {
  if (keys.empty()) return std::nullopt;
  const bool drains = request.reason == KeyFlush::Reason::Drain;
  const auto release_rows = [&] {
    touch(keys);
    orderer_.begin_drain(keys);
  };
  std::optional<Fault> fault;
  if (plan_->reorders) fault = run_tick(release_rows, consumer, on_fault);
  for (std::size_t i = 0; !fault && i < plan_->stages.size(); ++i) {
    const RowBuffers* const buffers = stages_.runner(i).buffers();
    if (buffers == nullptr) continue;
    std::vector<Slot> own = drains ? waiting_keys() : keys;
    std::erase_if(own, [&](Slot slot) { return (*buffers)[slot].empty(); });
    const auto close_windows = [&] {
      touch(own);
      deadlines_.begin_drain(*buffers, own);
    };
    fault = drains && job_->stages[i].op.signature().emit_mode == EmitMode::Window
                ? run_tick(close_windows, consumer, on_fault)
                : flush_keys(own, request, consumer, on_fault, i);
  }
  return fault;
}

/// Runs the stages with no rows, after `begin` has started one tick.
std::optional<Fault> Engine::run_tick(const std::function<void()>& begin, RowConsumer& consumer,
                                      OnFault on_fault) {
  const OwnedRowBatch none{*plan_, working_->schemas, 0, 0};
  RowBatch empty;
  none.view(empty);
  const RowBatch* output = nullptr;
  const auto attempt = [&](std::size_t /*first*/, std::size_t /*count*/) {
    if (!savepoint_) undo_log_.clear();
    slots_ = {};
    is_protected_ = plan_->stages_can_fail || job_->max_ahead || savepoint_;
    begin();
    output = &order_and_run(empty);
  };
  const auto accept = [&] { deliver(*output, consumer, false); };
  std::optional<Fault> fault = process_slices(0, 1, consumer, on_fault, attempt, accept);
  if (!savepoint_) end_epoch();
  return fault;
}

std::optional<Fault> Engine::advance_clock(Time time, RowConsumer& consumer, OnFault on_fault) {
  if (plan_->has_deadlines) {
    const auto begin = [&] {
      working_->progress.clock.advance_to(time);
      clock_ = working_->progress.clock.now;
      touch(deadlines_.begin(0, {&clock_, 1}, working_->progress.sequence));
    };
    return run_tick(begin, consumer, on_fault);
  }
  std::optional<Fault> fault;
  if (job_->max_delay) {
    fault = flush({KeyFlush::Reason::Advance, earlier(time, *job_->max_delay)}, consumer, on_fault);
  }
  if (!fault) working_->progress.clock.advance_to(time);
  return fault;
}

bool Engine::is_quiet() const {
  return job_->idle_timeout && steady_wall_clock() - last_row_at_ >= *job_->idle_timeout;
}

std::optional<Fault> Engine::follow_wall_clock(RowConsumer& consumer, OnFault on_fault) {
  if (!plan_->follows_clock || !job_->idle_timeout || !is_quiet()) return std::nullopt;
  const StreamClock& clock = working_->progress.clock;
  if (idle_start_ == kNoTime) {
    idle_start_ = clock.idle_start();
    if (idle_start_ == kNoTime) return std::nullopt;
    if (plan_->has_timers) keys_ahead_ = waiting_keys();
    std::erase_if(keys_ahead_, [&](Slot slot) { return orderer_.newest(slot) <= idle_start_; });
  }
  const Duration quiet = steady_wall_clock() - last_row_at_;
  if (auto fault = advance_keys_ahead(quiet, consumer, on_fault)) return fault;
  const Time time = later(idle_start_, quiet);
  // Each move of the clock is committed, so it moves in steps unless something is due.
  if (clock.now != kNoTime && distance(clock.now, time) < *job_->idle_timeout &&
      !deadlines_.may_be_due(time)) {
    return std::nullopt;
  }
  return advance_clock(time, consumer, on_fault);
}

// A key that is ahead of the clock, such as the only one to return after an outage, goes on from
// its own time.
std::optional<Fault> Engine::advance_keys_ahead(Duration quiet, RowConsumer& consumer,
                                                OnFault on_fault) {
  const Duration delay = job_->max_delay.value_or(Duration{});
  for (const Slot slot : keys_ahead_) {
    const Time time = later(orderer_.newest(slot), quiet);
    if (const Time due = deadlines_.due(slot); due == kNoTime || due > time) continue;
    const FlushRequest request{KeyFlush::Reason::Advance, earlier(time, delay)};
    if (auto fault = flush_keys({slot}, request, consumer, on_fault)) return fault;
  }
  return std::nullopt;
}

std::optional<Fault> Engine::delete_key(std::string_view key, RowConsumer& consumer,
                                        OnFault on_fault) {
  end_epoch();
  Slot slot = 0;
  std::vector<Slot> created;
  working_->tables.find_slots(std::span<const std::string_view>{&key, 1}, &slot, created);
  cache_->fetch(created, 0);
  std::optional<Fault> fault = flush_keys({slot}, {KeyFlush::Reason::Deletion}, consumer, on_fault);
  if (!fault && working_->tables.index().is_used(slot)) working_->tables.erase(slot);
  return fault;
}

Engine::Drain Engine::start_drain() const {
  if (!working_->has_waiting()) return {.waiting = {}, .next_shard = kShards};
  const KeyedTables& tables = working_->tables;
  Drain drain{std::vector<std::vector<Slot>>(kShards)};
  for (const Slot slot : waiting_keys()) drain.waiting[tables.shard(slot)].push_back(slot);
  return drain;
}

std::optional<Fault> Engine::drain_piece(Drain& drain, RowConsumer& consumer, OnFault on_fault) {
  constexpr std::uint64_t kPieceRows = std::uint64_t{1} << 16;
  if (plan_->has_other_keys) {
    drain.next_shard = kShards;
    return flush({KeyFlush::Reason::Drain}, consumer, on_fault);
  }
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
                                        RowConsumer& consumer, OnFault on_fault,
                                        std::optional<std::size_t> only) {
  const bool fires = request.reason != KeyFlush::Reason::Idle;
  // Slot order depends on how the store was loaded. Timers' rows can share a sequence number.
  std::vector<std::pair<std::uint64_t, Slot>> waiting;
  for (const Slot slot : keys) {
    if (const auto oldest = oldest_waiting(slot, fires)) waiting.emplace_back(*oldest, slot);
  }
  if (waiting.empty()) return std::nullopt;
  std::ranges::sort(waiting, [&](const auto& a, const auto& b) {
    return a.first != b.first ? a.first < b.first : working_->tables.is_before(a.second, b.second);
  });
  keys.clear();
  for (const auto& [oldest, slot] : waiting) keys.push_back(slot);

  OwnedRowBatch released = make_output();
  const auto attempt = [&](std::size_t first, std::size_t count) {
    if (!savepoint_) undo_log_.clear();
    slots_ = std::span{keys}.subspan(first, count);
    is_protected_ = plan_->reorders || plan_->stages_can_fail || savepoint_;
    working_->tables.note_changed(slots_);
    if (is_protected_) undo_log_.protect(slots_, {});
    for (std::size_t i = first; i < first + count; ++i) {
      if (i + 1 < keys.size()) orderer_.prefetch(keys[i + 1]);
      deadlines_.note_changed(keys[i]);
      orderer_.flush_key(
          {request.reason, keys[i], static_cast<std::uint32_t>(i), request.time, 0, only});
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
    deliver(view, consumer, false);
  }
}

}  // namespace stillwell::detail
