#pragma once

#include <chrono>
#include <optional>
#include <string_view>

#include "stillwell/core/time.hpp"

namespace stillwell::detail {

/// The parts of a date and time as people write them. They may be out of range.
struct WrittenTime {
  int year = 0;
  bool is_year_short = false;
  /// The month and the day. If `needs_order`, the two numbers in the order that they were written.
  int first = 0;
  int second = 0;
  bool needs_order = false;
  Duration of_day{};
  std::optional<std::chrono::minutes> offset{};
  /// A zone abbreviation such as CST, whose offset is ambiguous.
  std::string_view zone_name{};

  /// The day and month order that the numbers imply, if any.
  [[nodiscard]] DateOrder implied_order() const {
    if (!needs_order || (first > 12) == (second > 12)) return DateOrder::Unknown;
    return first > 12 ? DateOrder::DayFirst : DateOrder::MonthFirst;
  }
  [[nodiscard]] bool is_ambiguous() const {
    return needs_order && first != second && first <= 12 && second <= 12;
  }
};

/// Reads ISO 8601 and the usual other forms, with English names. docs/formats.md lists them.
std::optional<WrittenTime> read_written_time(std::string_view text);

inline constexpr std::string_view kAmbiguousDate =
    "could have the day or the month first. Say which with time_format, such as %d/%m/%Y";

}  // namespace stillwell::detail
