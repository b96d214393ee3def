#pragma once

#include <cstddef>

#include "stillwell/core/time.hpp"

// Insertion and eviction for time-based windows.

namespace stillwell::detail {

/// Throws the `InputError` for a duration that covers more than `max_rows`.
[[noreturn]] void refuse_full_window(std::size_t max_rows);

/// Drops the rows that are `span` or more before `now`, which is no earlier than the oldest.
void expire(auto& window, Duration span, Time now) {
  while (!window.times.empty() && has_passed(span, window.times.front(), now)) window.pop();
}

/// Appends the next value's time. Throws `InputError` if the window is full.
void push_time(auto& window, Time time, std::size_t capacity) {
  if (window.times.size() == capacity) refuse_full_window(capacity);
  window.times.push_back(time, capacity);
}

}  // namespace stillwell::detail
