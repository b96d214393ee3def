#include "state/stages/deadlines.hpp"

#include <fmt/format.h>

#include "core/data/checksum.hpp"

namespace stillwell::detail {

Deadlines::Deadlines(const Job& job, const Plan& plan, WorkingState& working, KeyCache& cache)
    : plan_(&plan),
      working_(&working),
      cache_(&cache),
      delay_(job.max_delay.value_or(Duration{})),
      level_(plan.has_other_keys ? delay_ : Duration{}),
      cold_(working.cold) {
  if (!plan.has_deadlines) return;
  std::string rules = format_duration(delay_) + job.timezone;
  for (const Stage& stage : job.stages) {
    const Signature& signature = stage.op.signature();
    if (signature.emit_mode == EmitMode::Row && !signature.has_timers) continue;
    rules += stage.name + signature.description.json();
  }
  rules_ = fmt::format("{:016x}", hash_bytes(rules));
  keys_ = &working.tables.add(std::make_unique<StructArray<KeyDeadline>>(), kDeadlinesTable,
                              "the deadlines");
  working.cold.watch_evictions([this](Slot slot) {
    const KeyedTables& tables = working_->tables;
    KeyIndex::Digits digits{};
    cold_.add(tables.shard(slot), tables.index().text(slot, digits), (*keys_)[slot].due);
  });
}

void Deadlines::start() {
  if (rules_ != working_->deadline_rules && keys_ != nullptr) working_->cold.load_waiting(true);
  working_->deadline_rules = rules_;
}

bool Deadlines::may_be_due(Time clock) const {
  if (keys_ == nullptr) return false;
  return (!queue_.empty() && queue_.top().first <= clock) ||
         (cold_.earliest() <= clock && working_->cold.counts().waiting() > 0);
}

void Deadlines::load_due_keys(Time clock) {
  KeyedTables& tables = working_->tables;
  std::vector<Slot> slots;
  for (const std::string& key : cold_.take_due(clock)) {
    if (!tables.index().find(key)) slots.push_back(tables.admit(key));
  }
  if (slots.empty()) return;
  cache_->fetch(slots, 0);
  for (const Slot gone : slots) tables.drop(gone);
}

std::span<const Slot> Deadlines::begin(std::uint32_t first, std::span<const Time> clocks,
                                       std::uint64_t sequence) {
  ticks_.first = first;
  ticks_.clocks = clocks;
  ticks_.rows.assign(clocks.size(), {});
  ticks_.sequence = sequence;
  const Time clock = ticks_.horizon =
      plan_->has_other_keys ? std::ranges::max(clocks) : clocks.back();
  ticks_.reach = clock;
  if (clock == kNoTime) return {};
  load_due_keys(clock);
  while (!queue_.empty() && queue_.top().first <= clock) {
    const auto [time, slot] = queue_.top();
    queue_.pop();
    if (time != queued_[slot]) continue;
    queued_[slot] = kNoTime;
    const KeyDeadline& key = (*keys_)[slot];
    if (key.due == kNoTime || key.due > clock) {
      enqueue(slot);
      continue;
    }
    due_.push_back(slot);
    ticks_.due.emplace_back(slot, key.behind);
    note_changed(slot);
  }
  return due_;
}

void Deadlines::begin_drain(const RowBuffers& buffers, std::span<const Slot> keys) {
  static constexpr Time kEnd = Time::max();
  ticks_.first = 0;
  ticks_.clocks = {&kEnd, 1};
  ticks_.horizon = kEnd;
  ticks_.rows.assign(1, {});
  ticks_.sequence = working_->progress.sequence;
  ticks_.drained = &buffers;
  for (const Slot slot : keys) ticks_.due.emplace_back(slot, behind(slot));
}

void Deadlines::enqueue(Slot slot) {
  const Time due = (*keys_)[slot].due;
  if (slot >= queued_.size()) queued_.resize(working_->tables.index().size(), kNoTime);
  if (due == kNoTime || (queued_[slot] != kNoTime && queued_[slot] <= due)) return;
  queued_[slot] = due;
  queue_.emplace(due, slot);
  if (queue_.size() <= 2 * queued_.size()) return;
  queue_ = {};  // Most entries are stale.
  for (Slot each = 0; each < queued_.size(); ++each) {
    if (queued_[each] != kNoTime) queue_.emplace(queued_[each], each);
  }
}

void Deadlines::recompute(Slot slot) {
  Time earliest = kNoTime;
  for (const auto& source : sources_) {
    const Time deadline = source(slot);
    if (deadline != kNoTime && (earliest == kNoTime || deadline < earliest)) earliest = deadline;
  }
  KeyDeadline& key = (*keys_)[slot];
  key.due = earliest == kNoTime ? kNoTime : due_at(earliest, key.behind);
  // The next row sets `behind` again, so a key that waits for nothing stores nothing.
  if (earliest == kNoTime && working_->tables.counts(slot).waiting() == 0) key = {};
  enqueue(slot);
}

void Deadlines::settle() {
  for (const Slot slot : changed_) recompute(slot);
  abandon({});
}

void Deadlines::abandon(std::span<const Slot> restored) {
  if (keys_ == nullptr) return;
  for (const Slot slot : restored) enqueue(slot);
  for (const Slot slot : changed_) is_changed_.erase(slot);
  changed_.clear();
  due_.clear();
  ticks_.rows.clear();
  ticks_.due.clear();
  ticks_.drained = nullptr;
  ticks_.has_lag_change = ticks_.is_quiet = false;
}

void Deadlines::loaded(Slot slot, Time newest) {
  if (keys_ == nullptr) return;
  KeyDeadline& key = (*keys_)[slot];
  const KeyDeadline stored = key;
  recompute(slot);
  if (stored == KeyDeadline{} && key.due != kNoTime) {
    // The key was stored before the job had deadlines, and follows the clock from now on.
    key.behind = distance(newest, working_->progress.clock.now);
    recompute(slot);
  }
  if (key != stored) working_->tables.note_changed({&slot, 1});
}

}  // namespace stillwell::detail
