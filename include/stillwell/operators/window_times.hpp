#pragma once

#include <cstddef>

#include "stillwell/core/time.hpp"

// How the rows of a window of a duration come and go.

namespace stillwell::detail {

/// Throws the `InputError` for a duration that covers more than `max_rows`.
[[noreturn]] void refuse_full_window(std::size_t max_rows);

/// Drops the rows that are `span` or more before `now`, which is no earlier than the oldest.
template <class AnyWindow>
void expire(AnyWindow& window, Duration span, Time now) {
  while (!window.times.empty() && has_passed(span, window.times.front(), now)) window.pop();
}

/// Adds the time of the next value to a window of a duration, which must have room for it.
template <class AnyWindow>
void push_time(AnyWindow& window, Time time, std::size_t capacity) {
  if (window.times.size() == capacity) refuse_full_window(capacity);
  window.times.push_back(time, capacity);
}

}  // namespace stillwell::detail
