#include "io/reading/merge_order.hpp"

#include <algorithm>
#include <chrono>
#include <cstdint>

namespace stillwell::detail {
namespace {

/// Unsigned, because the distance between two times can exceed a `Duration`.
std::uint64_t nanoseconds_between(Time earlier, Time later) {
  return static_cast<std::uint64_t>(later.time_since_epoch().count()) -
         static_cast<std::uint64_t>(earlier.time_since_epoch().count());
}

/// A smaller lead is trusted. Otherwise one device's late rows would pull their whole input ahead.
bool is_far_ahead(Time time, Time now) {
  constexpr Duration kTrustedLead = std::chrono::hours{1};
  return nanoseconds_between(now, time) > static_cast<std::uint64_t>(kTrustedLead.count());
}

}  // namespace

std::span<const Time> MergeTimeReader::read(const Column& time, const Column* of_day,
                                            std::span<const Origin* const> origins,
                                            const ReadContext& context, TimeScale& scale,
                                            Problems& problems,
                                            std::vector<RepeatedTime>* repeated) {
  const Column column = of_day != nullptr ? joined_.join(time, *of_day) : time;
  const TimeParser* const parser = context.time_parser;
  return {parser != nullptr
              ? parser->read(column, context.time, origins, scale, scratch_, problems, repeated)
              : read_times(column, context.time, scale, scratch_, problems),
          column.size()};
}

void TimeQueue::push(std::span<const Time> times) {
  times_.erase(times_.begin(), times_.begin() + static_cast<std::ptrdiff_t>(next_));
  times_.insert(times_.end(), times.begin(), times.end());
  next_ = 0;
  earliest_ = kNoTime;
}

std::span<const Time> TimeQueue::look_ahead() const {
  return std::span<const Time>{times_}.subspan(next_, std::min(size(), kLookAhead));
}

bool TimeQueue::holds_due_row(Time now) {
  if (earliest_ == kNoTime) {
    Time earliest = front();
    for (const Time time : look_ahead()) {
      if (time < earliest && time != kNoTime) earliest = time;
    }
    earliest_ = earliest;
  }
  if (earliest_ > now) return false;
  const std::uint64_t lead = nanoseconds_between(now, front());
  return std::ranges::any_of(look_ahead(), [&](Time time) {
    return time <= now && time != kNoTime && nanoseconds_between(time, now) < lead;
  });
}

bool TimeQueue::is_mostly_before(Time time) const {
  const std::span<const Time> times = look_ahead();
  const auto earlier = std::ranges::count_if(times, [&](Time other) { return other < time; });
  return 2 * static_cast<std::size_t>(earlier) >= times.size();
}

std::optional<MergeStep> next_merge_step(std::span<TimeQueue* const> queues) {
  std::size_t first = queues.size();
  for (std::size_t i = 0; i < queues.size(); ++i) {
    if (queues[i]->empty()) continue;
    if (first == queues.size() || queues[i]->front() < queues[first]->front()) first = i;
  }
  if (first == queues.size()) return std::nullopt;
  const Time now = queues[first]->front();
  if (now == kNoTime) return MergeStep{first, false};

  for (std::size_t i = 0; i < queues.size(); ++i) {
    TimeQueue& queue = *queues[i];
    if (queue.empty() || !is_far_ahead(queue.front(), now)) continue;
    if (queue.is_short()) return MergeStep{i, true};
    if (!queue.holds_due_row(now)) continue;
    // `now` may be the wrong time, such as 1970. The rows that follow it then say so.
    if (queues[first]->is_short()) return MergeStep{first, true};
    if (queues[first]->is_mostly_before(queue.front())) return MergeStep{i, false};
  }
  return MergeStep{first, false};
}

}  // namespace stillwell::detail
