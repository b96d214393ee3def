// Decides which of two instants a local time means, in the hour that the clocks repeat.

#include "state/engine/event_time_orderer.hpp"

namespace stillwell::detail {

// A key is in the first pass of the repeated hour until its times step back. A key that reports
// hourly never steps back, so its reporting interval identifies the second pass instead.
std::optional<Time> EventTimeOrderer::choose_repeated_time(const RowBatch& row, Duration shift) {
  const KeyTimes& key = (*times_)[row.slots[0]];
  const Time newest = std::max(key.newest, key.released);
  const Time first = row.times[0];
  const Duration delay = job_->max_delay.value_or(Duration{});
  if (newest < first - (shift * 3 / 2) || newest > first + (2 * shift) || delay >= shift / 2) {
    return std::nullopt;
  }
  const Zone& zone = *context_.plan->time_parser.zone();
  const Duration interval = (*intervals_)[row.slots[0]].interval;
  const Duration gap = first + shift - newest;  // If the row is in the second pass.
  const bool steps_back = first < newest - delay;
  if (zone.offset(newest) == zone.offset(newest + shift)) {
    // An hourly key with several rows for each time could have changed passes at any of them.
    if (gap == Duration{} && interval == shift) return std::nullopt;
  } else if (abs(gap - interval) <= shift / 20 && first <= newest + (shift / 120)) {
    return first + shift;
  } else if (steps_back && gap > shift / 2) {
    // A small step back may be an out-of-order row or the end of an unusually long silence.
    if (gap > shift - (shift / 60) || gap > 10 * interval) return std::nullopt;
  }
  return steps_back ? first + shift : first;
}

void EventTimeOrderer::resolve_repeated_time(RowBatch& row, Duration shift, Time& chosen) {
  if (row.size == 0) return;
  const Slot slot = row.slots[0];
  if (const std::optional<Time> time = choose_repeated_time(row, shift)) {
    const KeyTimes& key = (*times_)[slot];
    (*intervals_)[slot].interval = std::max(Duration{}, *time - std::max(key.newest, key.released));
    chosen = *time;
    row.times = &chosen;
    return;
  }
  input_ = &row;
  reject({slot, row.causes[0], row.times[0], {}},
         context_.plan->time_parser.repeated_time_reason());
  row = row.slice(0, 0);
}

}  // namespace stillwell::detail
