#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace stillwell {

using Duration = std::chrono::nanoseconds;

/// Nanoseconds since 1970 in UTC, which covers the years 1678 to 2261.
using Time = std::chrono::sys_time<Duration>;

/// A missing time. It is earlier than every real one, and has the bits of NumPy's NaT.
inline constexpr Time kNoTime = Time::min();

/// Reads `90s`, `1.5h` or `1h30m`. The units are ns, us, ms, s, m (or min), h, d and w.
std::optional<Duration> parse_duration(std::string_view text);

/// Writes a duration in the largest unit that divides it.
std::string format_duration(Duration duration);

/// Reads an ISO 8601 date, with an optional time, fraction and zone. No zone means UTC.
std::optional<Time> parse_time(std::string_view text);

/// Writes ISO 8601 in UTC, with only as much fraction as is needed.
std::string format_time(Time time);

namespace detail {

/// Nanoseconds from `from` to `to`, where `from <= to`. Unsigned, so no pair of times overflows.
constexpr std::uint64_t elapsed(Time from, Time to) {
  return static_cast<std::uint64_t>(to.time_since_epoch().count()) -
         static_cast<std::uint64_t>(from.time_since_epoch().count());
}

/// Whether `to` is at least `span` after `from`, where `from <= to`.
constexpr bool has_passed(Duration span, Time from, Time to) {
  return elapsed(from, to) >= static_cast<std::uint64_t>(span.count());
}

/// Whether 03/04/2026 is in April or in March.
enum class DateOrder : std::uint8_t { Unknown, DayFirst, MonthFirst };

inline Time wall_clock() {
  return std::chrono::time_point_cast<Duration>(std::chrono::system_clock::now());
}

/// Reads `s`, `ms`, `us` or `ns`, and throws `UsageError` for anything else.
Duration parse_time_unit(std::string_view name);
std::string time_unit_name(Duration unit);

/// Parses a decimal count of `unit`, exactly to the nanosecond. Empty if invalid or too large.
std::optional<Duration> parse_multiple(std::string_view text, Duration unit);

}  // namespace detail

}  // namespace stillwell
