#pragma once

#include <string>

#include "stillwell/core/archive.hpp"

namespace stillwell::detail {

/// `time - span`, or `kNoTime` if that is out of range.
inline Time earlier(Time time, Duration span) {
  return time < kNoTime + span ? kNoTime : time - span;
}

/// In a job that has them, the keys' times are the first part of the tables.
inline constexpr std::size_t kKeyTimesPart = 0;

/// What is known of when a key's rows came.
struct KeyTimes {
  /// The newest time among the rows that were let in, and among those that reached the stages.
  Time newest = kNoTime;
  Time released = kNoTime;
  /// Where the stream's clock stood at the key's last row, or that row's time if it is later.
  Time mark = kNoTime;
  /// The wall clock at that row.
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

/// The time between a key's last two rows, as of its last row in a local hour that came twice.
struct KeyInterval {
  Duration interval{};
  STILLWELL_FIELDS(interval)

  bool operator==(const KeyInterval&) const = default;
};

}  // namespace stillwell::detail
