#include "state/stages/agenda.hpp"

#include <algorithm>
#include <tuple>

namespace stillwell::detail {

Agenda::Agenda(const Context& context, const RowBuffers& buffers, Fire fire)
    : context_(context),
      ticks_(&context.deadlines->ticks()),
      buffers_(&buffers),
      fire_(std::move(fire)),
      holders_(context.holders->size()) {
  context.deadlines->add_source([this](Slot slot) { return deadline(slot); });
}

Time Agenda::deadline(Slot slot) const {
  const RowBuffer& buffer = (*buffers_)[slot];
  if (buffer.empty()) return kNoTime;
  Time due = buffer.time(0);
  for (std::size_t i = holders_; i-- > 0 && due != kNoTime;)
    due = (*context_.holders)[i](slot, due);
  return due;
}

void Agenda::begin() {
  attempt_ = context_.attempt->number;
  waiting_.clear();
  ready_.clear();
  const bool is_active =
      !ticks_->rows.empty() && (ticks_->drained == nullptr || ticks_->drained == buffers_);
  next_ = ticks_->first;
  end_ = is_active ? ticks_->end() : 0;
  horizon_ = is_active ? ticks_->horizon : kNoTime;
  is_quiet_ = ticks_->is_quiet && !context_.plan->has_other_keys;
  if (!is_active) return;
  for (const auto& [slot, behind] : ticks_->due) {
    Key& known = key(slot);
    known.behind = behind;
    schedule(slot, known);
  }
}

void Agenda::run_ticks(std::uint32_t end) {
  for (; next_ < end; ++next_) {
    const std::size_t i = next_ - ticks_->first;
    if (const Ticks::Row& row = ticks_->rows[i]; row.slot != Ticks::kNoKey) {
      Key& known = key(row.slot);
      known.behind = row.behind;
      if (known.deadline != kNoTime && known.deadline <= row.watermark) {
        fire_until(row.slot, row.watermark, next_);
      }
      schedule(row.slot, known);
    }
    if (!waiting_.empty() && waiting_.front().first <= ticks_->clocks[i])
      fire_due(ticks_->clocks[i]);
  }
}

void Agenda::enqueue(Slot slot, Time due) {
  keys_[slot].queued = due;
  waiting_.emplace_back(due, slot);
  std::ranges::push_heap(waiting_, std::greater{});
}

void Agenda::changed(Slot slot) {
  context_.deadlines->note_changed(slot);
  Key& known = key(slot);
  known.deadline = deadline(slot);
  if (known.deadline != kNoTime && known.deadline <= ticks_->reach) is_quiet_ = false;
  schedule(slot, known);
}

void Agenda::follow(Slot slot, Slot owner, std::uint32_t cause) {
  const bool has_tick = cause < end_ && ticks_->rows[cause - ticks_->first].slot == owner;
  const Duration behind = has_tick ? ticks_->rows[cause - ticks_->first].behind : key(owner).behind;
  context_.deadlines->set_behind(slot, behind);
  Key& known = key(slot);
  known.behind = behind;
  schedule(slot, known);
}

void Agenda::fire_until(Slot slot, Time watermark, std::uint32_t cause) {
  for (std::int64_t count = 0;; ++count) {
    const Time next = deadline(slot);
    if (next == kNoTime || next > watermark) return;
    fire_(slot, cause, count);
    changed(slot);
  }
}

bool Agenda::is_later(const Ready& a, const Ready& b) const {
  if (a.deadline != b.deadline || a.sequence != b.sequence) {
    return std::tie(a.deadline, a.sequence) > std::tie(b.deadline, b.sequence);
  }
  return context_.working->tables.is_before(b.slot, a.slot);
}

/// Moves the keys that are due to `ready_`. `fired` is the entry that has just been fired, if any.
void Agenda::take_due(Time clock, const Ready* fired) {
  while (!waiting_.empty() && waiting_.front().first <= clock) {
    std::ranges::pop_heap(waiting_, std::greater{});
    const auto [due, slot] = waiting_.back();
    waiting_.pop_back();
    Key& known = keys_[slot];
    if (due != known.queued) continue;
    known.queued = kNoTime;
    if (known.deadline == kNoTime ||
        context_.deadlines->due_at(known.deadline, known.behind) > clock) {
      schedule(slot, known);
      continue;
    }
    const std::uint64_t sequence = Record::read(record_in((*buffers_)[slot].row(0))).sequence;
    ready_.push_back({known.deadline, sequence, slot, fired != nullptr ? fired->count + 1 : 0});
    std::ranges::push_heap(ready_, std::bind_front(&Agenda::is_later, this));
  }
}

void Agenda::fire_due(Time clock) {
  take_due(clock, nullptr);
  while (!ready_.empty()) {
    std::ranges::pop_heap(ready_, std::bind_front(&Agenda::is_later, this));
    const Ready next = ready_.back();
    ready_.pop_back();
    fire_(next.slot, next_, next.count);
    changed(next.slot);
    take_due(clock, &next);
  }
}

}  // namespace stillwell::detail
