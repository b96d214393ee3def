#include "state/engine/event_time_orderer.hpp"

#include <fmt/format.h>

namespace stillwell::detail {
namespace {

/// How many later rows confirm a jump in time. One is enough when the key is flushed.
constexpr std::size_t kConfirmations = 2;

}  // namespace

Time steady_wall_clock() {
  using Steady = std::chrono::steady_clock;
  static const Time start = wall_clock() - Steady::now().time_since_epoch();
  return start + Steady::now().time_since_epoch();
}

EventTimeOrderer::EventTimeOrderer(const Context& context, Downstream downstream)
    : context_(context),
      job_(context.job),
      downstream_(std::move(downstream)),
      released_(*context.plan, context.working->schemas, 0, 0) {
  KeyedTables& tables = context.working->tables;
  if (context.plan->tracks_key_times) {
    times_ = &tables.add(std::make_unique<StructArray<KeyTimes>>(), kKeyTimesTable, "the times");
  }
  if (!job_->timezone.empty()) {
    intervals_ =
        &tables.add(std::make_unique<StructArray<KeyInterval>>(), kIntervalsTable, "the times");
  }
  if (job_->max_delay) reorder_ = &tables.add_buffers(false, kReorderTable, "the held rows");
  if (job_->max_ahead) suspects_ = &tables.add_buffers(false, kSuspectsTable, "the held rows");
  if (reorder_ != nullptr && context_.plan->has_deadlines) {
    agenda_.emplace(context_, *reorder_, [this](Slot slot, std::uint32_t cause, std::int64_t) {
      release_oldest(slot, cause);
    });
  }
}

bool EventTimeOrderer::may_reject(const RowBatch& batch) {
  if (suspects_ != nullptr || job_->reject_duplicates) return true;
  if (!job_->max_delay) {
    const std::span times{batch.times, batch.size};
    if (times.empty() || (times.front() >= latest_ && std::ranges::is_sorted(times))) return false;
    if (!advance_in_order(batch)) return true;
    undo_advance(batch, batch.size);
    return false;
  }
  if (std::cmp_greater(reorder_->largest() + batch.size, job_->max_held)) return true;
  // Bound each key's watermark from above by using the newest time so far in the whole batch.
  Time newest = agenda_ ? context_.working->progress.clock.reading(true) : kNoTime;
  bool may = false;
  for (std::size_t i = 0; i < batch.size; ++i) {
    newest = std::max(newest, batch.times[i]);
    const Time watermark =
        earlier(std::max(newest, (*times_)[batch.slots[i]].newest), *job_->max_delay);
    may |= batch.times[i] < std::max(watermark, (*times_)[batch.slots[i]].released);
  }
  return may;
}

/// Advances each key's `released` time. If a row is late, changes nothing and returns false.
bool EventTimeOrderer::advance_in_order(const RowBatch& batch) {
  constexpr std::size_t kFetchAhead = 24;
  if (batch.size == 0) return true;
  replaced_.resize(std::max(replaced_.size(), batch.size));
  KeyTimes* const keys = &(*times_)[0];
  Time latest = latest_;
  for (std::size_t i = 0; i < batch.size; ++i) {
    if (i + kFetchAhead < batch.size) __builtin_prefetch(&keys[batch.slots[i + kFetchAhead]], 1);
    Time& released = keys[batch.slots[i]].released;
    if (batch.times[i] < released && context_.plan->needs_order) [[unlikely]] {
      undo_advance(batch, i);
      return false;
    }
    replaced_[i] = released;
    released = std::max(released, batch.times[i]);
    latest = std::max(latest, released);
  }
  latest_ = latest;
  return true;
}

void EventTimeOrderer::undo_advance(const RowBatch& batch, std::size_t rows) {
  while (rows-- > 0) (*times_)[batch.slots[rows]].released = replaced_[rows];
}

/// Prefetches in three steps, because each load gives the address of the next.
[[gnu::always_inline]] inline void EventTimeOrderer::prefetch_ahead(const RowBatch& batch,
                                                                    std::size_t row) {
  constexpr std::size_t kAhead = 6;
  if (reorder_ == nullptr || row + (3 * kAhead) >= batch.size) return;
  __builtin_prefetch(&(*times_)[batch.slots[row + (3 * kAhead)]]);
  __builtin_prefetch(&(*reorder_)[batch.slots[row + (3 * kAhead)]]);
  (*reorder_)[batch.slots[row + (2 * kAhead)]].prefetch_entries();
  (*reorder_)[batch.slots[row + kAhead]].prefetch_rows(3);
}

const RowBatch& EventTimeOrderer::process(const RowBatch& batch) {
  const Plan& plan = *context_.plan;
  Deadlines& deadlines = *context_.deadlines;
  if (!plan.tracks_key_times || (plan.only_checks_order && advance_in_order(batch))) {
    for (std::size_t i = 0; plan.has_deadlines && i < batch.size; ++i) {
      deadlines.note_row(batch.causes[i], batch.slots[i], batch.times[i], batch.times[i]);
    }
    return batch;  // NOLINT(bugprone-return-const-ref-from-parameter): the caller owns the batch.
  }
  input_ = &batch;
  passing_.clear();
  released_.clear();
  find_number_columns(batch);
  if (agenda_) agenda_->tick_until(0);
  for (const Slot slot : std::exchange(draining_, {})) settle_suspects(slot, 0);
  const Time now = job_->idle_timeout ? steady_wall_clock() : kNoTime;
  for (std::uint32_t i = 0; i < batch.size; ++i) {
    prefetch_ahead(batch, i);
    IncomingRow row{batch.slots[i], batch.causes[i], batch.times ? batch.times[i] : kNoTime, {}, i};
    if (agenda_) agenda_->tick_until(row.cause);
    if (job_->ttl) check_expiry(row);
    if (job_->idle_timeout) idle_.watch(row.slot, (*times_)[row.slot].seen = now);
    take(row, batch);
  }
  if (agenda_) agenda_->tick_until(deadlines.ticks().end());
  return released();
}

void EventTimeOrderer::find_number_columns(const RowBatch& batch) {
  number_columns_.clear();
  for (const Plan::Read& read : context_.plan->reads) {
    if (!read.number_column || batch.size == 0) continue;
    number_columns_.push_back(
        std::get<std::span<const double>>(batch.columns[*read.number_column].cells).data());
  }
  numbers_.resize(number_columns_.size());
}

// Every buffered row passes through here, so all is inlined but the rare cases.
[[gnu::flatten]] void EventTimeOrderer::take(IncomingRow& row, const RowBatch& batch) {
  const Plan& plan = *context_.plan;
  if (plan.reorders) {
    bytes_.clear();
    append_text_with_length(bytes_, batch.records[row.index]);
    row.bytes = bytes_.view();
    for (std::size_t i = 0; i < numbers_.size(); ++i) numbers_[i] = number_columns_[i][row.index];
    row.numbers = numbers_;
  }
  watermark_ = kNoTime;
  if (suspects_ != nullptr) {
    check_ahead(row);
  } else {
    admit(row);
  }
  if (!plan.has_deadlines) return;
  const Time newest = plan.only_checks_order ? row.time : (*times_)[row.slot].newest;
  context_.deadlines->note_row(row.cause, row.slot, newest, watermark_);
}

KeyAccess::Arrival EventTimeOrderer::arrive(Slot slot, Time time, Time clock, bool checks_order) {
  KeyTimes& key = (*times_)[slot];
  const bool has_expired =
      job_->ttl && key.mark != kNoTime &&
      (key.mark < expiry_limit(clock) || newest(slot) < earlier(time, *job_->ttl));
  if (has_expired) key = {};
  if (checks_order && time < key.released) return {has_expired, key.released};
  // A row whose order is not checked, such as an alarm, must not make later rows late.
  Time& reached = checks_order ? key.released : key.newest;
  reached = std::max(reached, time);
  if (job_->ttl) {
    key.mark = std::max(clock, time);
    expiring_.watch(slot, clock);
  }
  if (job_->idle_timeout) idle_.watch(slot, key.seen = steady_wall_clock());
  return {has_expired};
}

// An expired key that waits for nothing may or may not have been erased yet, so it starts afresh.
void EventTimeOrderer::come_back(Slot slot, Time time, Time clock) {
  KeyedTables& tables = context_.working->tables;
  KeyTimes& key = (*times_)[slot];
  if ((key.mark == kNoTime || key.mark < expiry_limit(clock)) &&
      tables.counts(slot).waiting() == 0) {
    tables.reset(slot);
    key.mark = clock;
    expiring_.watch(slot, clock);
  }
  // The later stages now have a state from this time, which `loaded` would infer after a restart.
  if (key.released == kNoTime) key.released = time;
}

Time EventTimeOrderer::newest(Slot slot) const {
  return times_ != nullptr ? std::max((*times_)[slot].newest, (*times_)[slot].released) : kNoTime;
}

// The watermark trails by max_delay, so rows that far behind the clock must still find their state.
Time EventTimeOrderer::expiry_limit(Time clock) const {
  return earlier(earlier(clock, job_->ttl.value_or(Duration{})),
                 job_->max_delay.value_or(Duration{}));
}

void EventTimeOrderer::check_expiry(const IncomingRow& row) {
  const Time clock = input_->clocks[row.index];
  if (const Time mark = (*times_)[row.slot].mark; mark != kNoTime && mark < expiry_limit(clock)) {
    flush_key(expiry_at(row));
    (*times_)[row.slot] = {};
  }
  KeyTimes& key = (*times_)[row.slot];
  // A row at or after the watermark keeps the mark. An earlier row moves it back from an outlier.
  const bool within_delay = earlier(key.newest, job_->max_delay.value_or(Duration{})) <= row.time;
  key.mark = std::max({clock, row.time, within_delay ? key.newest : kNoTime});
  expiring_.watch(row.slot, clock);
}

KeyFlush EventTimeOrderer::expiry_at(const IncomingRow& row) const {
  const std::string_view record = record_of(row);
  return {KeyFlush::Reason::Expiry, row.slot, row.cause, row.time,
          record.empty() ? 0 : Record::read(record).sequence};
}

bool EventTimeOrderer::is_ahead(Time time, Time of) const {
  return of != kNoTime && of < earlier(time, job_->max_ahead.value_or(Duration{}));
}

[[gnu::noinline]] void EventTimeOrderer::check_ahead(const IncomingRow& row) {
  const RowBuffer& suspects = (*suspects_)[row.slot];
  const Time newest = (*times_)[row.slot].newest;
  if (suspects.empty() && !is_ahead(row.time, newest)) {
    admit(row);
    return;
  }
  for (std::size_t i = 0; i < suspects.size();) {
    if (is_ahead(suspects.time(i), std::max(newest, row.time))) {
      reject_suspect(row.slot, row.cause, i);
    } else {
      ++i;
    }
  }
  suspects_->push_back(row.slot, row.time, row.bytes);
  admit_suspects(row.slot, row.cause, kConfirmations);
}

/// Admits each suspect that has `confirmations` later rows, or is near an admitted row's time.
void EventTimeOrderer::admit_suspects(Slot slot, std::uint32_t cause, std::size_t confirmations) {
  for (;;) {
    const RowBuffer& suspects = (*suspects_)[slot];
    const auto is_plausible = [&](std::size_t i) {
      return !is_ahead(suspects.time(i), (*times_)[slot].newest);
    };
    if (suspects.empty() || (suspects.size() <= confirmations && !is_plausible(0) &&
                             !is_plausible(suspects.size() - 1))) {
      return;
    }
    admit({slot, cause, suspects.time(0), suspects.row(0)});
    suspects_->erase(slot, 0);
  }
}

void EventTimeOrderer::reject_suspect(Slot slot, std::uint32_t cause, std::size_t i) {
  const RowBuffer& suspects = (*suspects_)[slot];
  reject({slot, cause, suspects.time(i), suspects.row(i)},
         fmt::format("is more than max_ahead past {}, the newest time of {}, and no later row "
                     "confirms the jump",
                     format_time((*times_)[slot].newest), context_.working->tables.describe(slot)));
  suspects_->erase(slot, i);
}

[[gnu::noinline]] std::string EventTimeOrderer::late_reason(Slot slot) const {
  return fmt::format(
      "is late: {} has already {} {}. To put rows in order, {} max_delay. If that time is wrong, "
      "set max_ahead to reject such rows, and reset this key by deleting it from each stage: "
      "stillwell state sql STORE 'DELETE FROM {} WHERE ...'",
      context_.working->tables.describe(slot), reorder_ != nullptr ? "released" : "had a row at",
      format_time((*times_)[slot].released), reorder_ != nullptr ? "raise" : "set",
      job_->stages.front().name);
}

[[gnu::noinline]] std::string EventTimeOrderer::repeat_reason(Slot slot) const {
  return "repeats a time already seen for " + context_.working->tables.describe(slot);
}

void EventTimeOrderer::admit(const IncomingRow& row) {
  KeyTimes& key = (*times_)[row.slot];
  if (context_.plan->needs_order && row.time < key.released) {
    reject(row, late_reason(row.slot), /*is_late=*/true);
    return;
  }
  if (job_->reject_duplicates &&
      (row.time == key.released ||
       (reorder_ != nullptr && (*reorder_)[row.slot].contains(row.time)))) {
    reject(row, repeat_reason(row.slot));
    return;
  }
  if (!context_.plan->only_checks_order) key.newest = std::max(key.newest, row.time);
  if (reorder_ == nullptr) {
    watermark_ = std::max(key.newest, row.time);
    release(row);
    return;
  }
  reorder_->insert_by_time(row.slot, row.time, row.bytes, row.numbers);
  // A stage with its own key needs the rows of all keys in order of time, so then the stream clock
  // alone releases them.
  if (!context_.plan->has_other_keys) {
    watermark_ = earlier(key.newest, job_->max_delay.value_or(Duration{}));
  }
  const RowBuffers& all = *reorder_;
  while (!all[row.slot].empty()) {
    if (all[row.slot].time(0) > watermark_) {
      if (std::cmp_less_equal(all[row.slot].size(), job_->max_held)) break;
      ++context_.working->progress.counters.rows_released_early;
    }
    release_oldest(row.slot, row.cause);
  }
  if (agenda_) agenda_->changed(row.slot);
}

void EventTimeOrderer::release_oldest(Slot slot, std::uint32_t cause) {
  const RowBuffer& buffer = (*reorder_)[slot];
  release({slot, cause, buffer.time(0), buffer.row(0), 0, buffer.numbers(0)});
  reorder_->erase(slot, 0);
}

void EventTimeOrderer::release(const IncomingRow& row) {
  if (const Time last = (*times_)[row.slot].released;
      job_->ttl && last != kNoTime && last < earlier(row.time, *job_->ttl)) {
    send_downstream(expiry_at(row));
  }
  Time& released = (*times_)[row.slot].released;
  released = std::max(released, row.time);
  latest_ = std::max(latest_, released);
  if (row.bytes.empty()) {
    passing_.push_back(row.index);
  } else if (const auto origin = origins_.issue(*context_.attempt, row.cause)) {
    released_.push(row.slot, row.cause, *origin, row.time, row.bytes, row.numbers);
  }
}

std::string_view EventTimeOrderer::record_of(const IncomingRow& row) const {
  if (!row.bytes.empty()) return record_in(row.bytes);
  return input_->records != nullptr ? input_->records[row.index] : std::string_view{};
}

[[gnu::noinline]] void EventTimeOrderer::reject(const IncomingRow& row, const std::string& reason,
                                                bool is_late) {
  Fault fault{.cause = row.cause, .is_late = is_late};
  fault.problem = {0, reason, job_->time, format_time(row.time)};
  fault.record = record_of(row);
  if (!row.bytes.empty() && row.bytes.data() != bytes_.view().data()) {
    fault.origin = {RowOrigin::kOrder};
  }
  if (!context_.attempt->has_rejects) throw FaultException{std::move(fault)};
  context_.attempt->rejected.push_back(std::move(fault));
}

RowBatch& EventTimeOrderer::released() {
  if (!passing_.empty() && passing_.back() - passing_.front() + 1 == passing_.size()) {
    batch_ = input_->slice(passing_.front(), passing_.size());
  } else {
    if (!passing_.empty()) released_.append(*input_, passing_);
    released_.view(batch_);
  }
  batch_.clocks = nullptr;
  return batch_;
}

[[gnu::noinline]] void EventTimeOrderer::send_downstream(const KeyFlush& key_flush) {
  downstream_(released(), key_flush);
  passing_.clear();
  released_.clear();
}

void EventTimeOrderer::flush_key(const KeyFlush& key_flush) {
  const Slot slot = key_flush.slot;
  if (key_flush.reason != KeyFlush::Reason::Expiry) {
    passing_.clear();  // Left over from the last `process`.
    released_.clear();
  }
  const bool advances = key_flush.reason == KeyFlush::Reason::Advance;
  if (agenda_) agenda_->tick_until(0);
  if (!advances) settle_suspects(slot, key_flush.cause);
  while (reorder_ != nullptr && !(*reorder_)[slot].empty() &&
         (!advances || (*reorder_)[slot].time(0) <= key_flush.time)) {
    release_oldest(slot, key_flush.cause);
  }
  if (agenda_) agenda_->changed(slot);
  send_downstream(key_flush);
}

void EventTimeOrderer::settle_suspects(Slot slot, std::uint32_t cause) {
  if (suspects_ == nullptr) return;
  admit_suspects(slot, cause, 1);
  while (!(*suspects_)[slot].empty()) reject_suspect(slot, cause, 0);
}

void EventTimeOrderer::begin_drain(std::span<const Slot> keys) {
  if (reorder_ != nullptr) context_.deadlines->begin_drain(*reorder_, keys);
  draining_ = keys;
}

void EventTimeOrderer::prefetch(Slot slot) const {
  if (reorder_ != nullptr) (*reorder_)[slot].prefetch_rows(16);
}

void EventTimeOrderer::loaded(Slot slot, Time clock) {
  if (times_ == nullptr) return;
  // The key has no stored times if an edit or an earlier version of the job created it.
  Time& released = (*times_)[slot].released;
  if (released == kNoTime && context_.plan->needs_order) released = clock;
  latest_ = std::max(latest_, released);
  watch(slot);
}

void EventTimeOrderer::watch(Slot slot) {
  if (job_->ttl) expiring_.watch(slot, kNoTime);
  if (!job_->idle_timeout) return;
  Time& seen = (*times_)[slot].seen;
  // The run that last saw the key may have had no idle_timeout, or a clock that was ahead.
  if (const Time now = steady_wall_clock(); seen == kNoTime || seen > now) {
    seen = now;
    context_.working->tables.note_changed({&slot, 1});
  }
  idle_.watch(slot, seen);
}

std::vector<Slot> EventTimeOrderer::take_idle() {
  if (!job_->idle_timeout) return {};
  return idle_.take(earlier(steady_wall_clock(), *job_->idle_timeout),
                    [&](Slot slot) { return (*times_)[slot].seen; });
}

bool EventTimeOrderer::may_have_expired() const {
  return expiring_.may_have(expiry_limit(context_.working->progress.clock.now));
}

std::vector<Slot> EventTimeOrderer::take_expired() {
  const Time clock = context_.working->progress.clock.now;
  // The key's next row may still correct a mark that is far in the future.
  return expiring_.take(expiry_limit(clock),
                        [&](Slot slot) { return std::min((*times_)[slot].mark, clock); });
}

}  // namespace stillwell::detail
