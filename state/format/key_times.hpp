#pragma once

#include <algorithm>
#include <string>

#include "stillwell/core/archive.hpp"

namespace stillwell::detail {

/// `time - span`, or `kNoTime` if that is out of range.
inline Time earlier(Time time, Duration span) {
  return time < kNoTime + span ? kNoTime : time - span;
}

/// `time + span`, or the latest time if that is out of range. `span` must not be negative.
inline Time later(Time time, Duration span) {
  return time > Time::max() - span ? Time::max() : time + span;
}

/// How far `to` is after `from`, up to about 146 years. 0 if it is not after, or `from` is none.
inline Duration distance(Time from, Time to) {
  if (from == kNoTime || to <= from) return {};
  return Duration{std::min(elapsed(from, to), std::uint64_t{1} << 62)};
}

/// The event times and arrival time of a key's latest rows.
struct KeyTimes {
  /// The newest time among the accepted rows, and among the rows released to the stages.
  Time newest = kNoTime;
  Time released = kNoTime;
  /// The stream's clock at the key's last row, or that row's time if it is later.
  Time mark = kNoTime;
  /// The wall-clock time of the key's last row.
  Time seen = kNoTime;
  STILLWELL_FIELDS(newest, released, mark, seen)

  bool operator==(const KeyTimes&) const = default;

  static KeyTimes read(std::string_view bytes) {
    ByteReader in{bytes};
    return {in.take_as<Time>(), in.take_as<Time>(), in.take_as<Time>(), in.take_as<Time>()};
  }
  [[nodiscard]] std::string bytes() const {
    OutputArchive archive;
    archive(*this);
    return std::string{archive.bytes.view()};
  }
};

/// How a key that has timers or buffered rows follows the stream clock.
struct KeyDeadline {
  /// How far the key was behind the stream clock at its last row.
  Duration behind{};
  /// The stream clock at which its next timer or row is due.
  Time due = kNoTime;
  STILLWELL_FIELDS(behind, due)

  bool operator==(const KeyDeadline&) const = default;
};

/// The gap between a key's last two rows, as of its last row in a repeated local hour.
struct KeyInterval {
  Duration interval{};
  STILLWELL_FIELDS(interval)

  bool operator==(const KeyInterval&) const = default;
};

}  // namespace stillwell::detail
