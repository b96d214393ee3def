#pragma once

#include <cstdint>
#include <optional>

#include "stillwell/core/missing.hpp"
#include "stillwell/core/time.hpp"

namespace stillwell::detail {

/// A value of a signal, with its time. It has `kNoTime` before the signal's first value.
struct Measurement {
  Time time = kNoTime;
  double value = kMissing;
};

/// A total that only rises, apart from jitter, resets to 0 and wraps.
struct CounterRule {
  /// The value at which the counter starts again from 0, or 0 if it has none.
  double wrap = 0;

  /// The value to take for `x`. A fall of under a tenth is jitter, and a fall to below 0 is an
  /// error code such as -999. Both leave the counter as it is.
  [[nodiscard]] double settled(double last, double x) const {
    return x < last && (last - x < last / 10 || (x < 0 && !wraps(last, x))) ? last : x;
  }

  /// The increase from `last` to a settled `x`.
  [[nodiscard]] double gain(double last, double x) const {
    if (x >= last) return x - last;
    return wraps(last, x) ? x + (wrap - last) : x;
  }

  [[nodiscard]] bool wraps(double last, double x) const {
    return last <= wrap && last - x > wrap / 2 && x + (wrap - last) >= 0;
  }
};

/// How a signal moves between two rows, for an operator that accumulates over those intervals.
/// A window uses it to give the operator a value at each edge that an interval crosses.
struct Interpolation {
  enum class Shape : std::uint8_t { Line, Step, Counter };

  Shape shape = Shape::Line;
  /// Nothing is known of the signal during a longer interval.
  std::optional<Duration> max_gap{};
  CounterRule counter{};

  /// Whether the signal is known between two times, where `from <= to`.
  [[nodiscard]] bool joins(Time from, Time to) const {
    if (from == kNoTime) return false;
    return !max_gap || elapsed(from, to) <= static_cast<std::uint64_t>(max_gap->count());
  }

  /// The signal's mean over an interval. Not for a counter.
  [[nodiscard]] double mean(double from, double to) const {
    return shape == Shape::Step ? from : (from / 2) + (to / 2);
  }

  /// The value at a time in an interval that is not empty. A counter may have been reset in the
  /// interval, so its value is counted from the start, or with `from_end` back from the end.
  [[nodiscard]] double at(Measurement from, Measurement to, Time time, bool from_end) const {
    if (shape == Shape::Step || time == from.time) return from.value;
    const double share = static_cast<double>(elapsed(from.time, time)) /
                         static_cast<double>(elapsed(from.time, to.time));
    const double rise =
        shape == Shape::Counter ? counter.gain(from.value, to.value) : to.value - from.value;
    return from_end ? to.value - ((1 - share) * rise) : from.value + (share * rise);
  }
};

}  // namespace stillwell::detail
