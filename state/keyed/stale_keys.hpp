#pragma once

#include <functional>
#include <queue>
#include <utility>
#include <vector>

#include "state/keyed/slot_set.hpp"
#include "stillwell/core/time.hpp"

namespace stillwell::detail {

/// A min-heap that finds the keys whose time is before a limit without scanning all keys. Each key
/// is queued once, under a time that may be outdated, so a row of a known key costs one bit test.
class StaleKeys {
 public:
  /// `time` must be a lower bound on the key's time from now on.
  void watch(Slot slot, Time time) {
    watched_.make_room(slot);
    if (watched_.insert(slot)) queue_.emplace(time, slot);
  }

  [[nodiscard]] bool may_have(Time limit) const {
    return !queue_.empty() && queue_.top().first < limit;
  }

  /// Removes and returns the keys for which `time_of(slot)` is before `limit`.
  template <class TimeOf>
  std::vector<Slot> take(Time limit, const TimeOf& time_of) {
    std::vector<Slot> stale;
    while (may_have(limit)) {
      const Slot slot = queue_.top().second;
      queue_.pop();
      watched_.erase(slot);
      if (const Time time = time_of(slot); time >= limit) {
        watch(slot, time);
      } else if (time != kNoTime) {
        stale.push_back(slot);
      }
    }
    return stale;
  }

 private:
  using Entry = std::pair<Time, Slot>;

  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue_;
  SlotSet watched_;
};

}  // namespace stillwell::detail
