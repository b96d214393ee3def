#include "state/kinds/window_grid.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include <fmt/format.h>

#include "stillwell/core/error.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail {
namespace {

using PeriodUnit = Period::Unit;
namespace chrono = std::chrono;

constexpr Duration kTick{1};
constexpr Time kEarliestTime = kNoTime + kTick;

/// The remainder of a division that rounds down.
std::int64_t floor_remainder(std::int64_t count, std::int64_t divisor) {
  const std::int64_t rest = count % divisor;
  return rest < 0 ? rest + divisor : rest;
}

Time midnight_of(chrono::sys_days day) {
  if (day > chrono::floor<chrono::days>(Time::max())) return Time::max();
  return day < chrono::ceil<chrono::days>(kEarliestTime) ? kEarliestTime : Time{day};
}

/// The latest multiple of `period` that is not after a local time.
Time truncate_local(Time local, Period period) {
  if (period.unit == PeriodUnit::Nanoseconds) {
    return shifted(local,
                   -Duration{floor_remainder(local.time_since_epoch().count(), period.count)});
  }
  const chrono::sys_days day = chrono::floor<chrono::days>(local);
  if (period.unit == PeriodUnit::Months) {
    const chrono::year_month_day date{day};
    const chrono::year_month month = date.year() / date.month();
    const chrono::months since = month - (chrono::year{1970} / chrono::January);
    return midnight_of((month - chrono::months{floor_remainder(since.count(), period.count)}) / 1);
  }
  const bool is_weeks = period.unit == PeriodUnit::Weeks;
  constexpr std::int64_t kFirstMonday = 4;
  const std::int64_t since = day.time_since_epoch().count() - (is_weeks ? kFirstMonday : 0);
  return midnight_of(day - chrono::days{floor_remainder(since, period.count * (is_weeks ? 7 : 1))});
}

/// A month after the 31st is the last day of the next month.
Time add_to_local(Time local, Period period) {
  if (period.unit != PeriodUnit::Months) return shifted(local, period.nominal());
  const chrono::sys_days day = chrono::floor<chrono::days>(local);
  chrono::year_month_day date = chrono::year_month_day{day} + chrono::months{period.count};
  if (!date.ok()) date = date.year() / date.month() / chrono::last;
  return shifted(local, chrono::sys_days{date} - day);
}

}  // namespace

Time shifted(Time time, Duration span) {
  if (span >= Duration{}) return time > Time::max() - span ? Time::max() : time + span;
  return time < kEarliestTime - span ? kEarliestTime : time + span;
}

Period Period::parse(std::string_view name, std::string_view text) {
  constexpr chrono::years kLongest{100};
  constexpr std::array<std::pair<std::string_view, Period>, 5> kCalendar{
      {{"d", {Unit::Days, 1}},
       {"w", {Unit::Weeks, 1}},
       {"mo", {Unit::Months, 1}},
       {"q", {Unit::Months, 3}},
       {"y", {Unit::Months, 12}}}};
  Period period{Unit::Nanoseconds, parse_duration(text).value_or(Duration{}).count()};
  std::int32_t count = 0;
  const char* const end = text.data() + text.size();
  const std::string_view suffix{std::from_chars(text.data(), end, count).ptr, end};
  for (const auto& [written, one] : kCalendar) {
    if (suffix != written) continue;
    period = {one.unit, count <= kLongest / one.nominal() ? count * one.count : 0};
  }
  if (period.count > 0 && period.nominal() <= kLongest) return period;
  throw UsageError(fmt::format(
      "{} must be a positive duration of up to 100 years, such as 30s, 5m, 1d, 1w or 1mo, not {}",
      name, quote(text)));
}

std::string Period::text() const {
  if (unit == Unit::Days) return fmt::format("{}d", count);
  if (unit == Unit::Weeks) return fmt::format("{}w", count);
  if (unit == Unit::Months) return fmt::format("{}mo", count);
  const Duration span{count};
  if (span % chrono::days{1} != Duration{}) return format_duration(span);
  return fmt::format("{}h", span / chrono::hours{1});  // `1d` would mean a calendar day.
}

Duration Period::nominal() const {
  if (unit == Unit::Days) return chrono::days{count};
  if (unit == Unit::Weeks) return chrono::weeks{count};
  return unit == Unit::Months ? chrono::months{count} : Duration{count};
}

Duration WindowGrid::offset(Time time) const {
  return zone_ != nullptr ? zone_->offset(time) : Duration{};
}

/// The first instant at which the clocks show `local`, or at which they skip it.
Time WindowGrid::instant(Time local) const {
  const Duration before = offset(shifted(local, -chrono::days{1}));
  const Duration after = offset(shifted(local, chrono::days{1}));
  for (const Duration guess : {before, after}) {
    if (offset(shifted(local, -guess)) == guess) return shifted(local, -guess);
  }
  return clock_change(shifted(local, -after), shifted(local, -before));
}

/// The instant in (before, after] at which the zone's offset changes.
Time WindowGrid::clock_change(Time before, Time after) const {
  const Duration old = offset(before);
  while (after - before > kTick) {
    const Time middle = before + ((after - before) / 2);
    (offset(middle) == old ? before : after) = middle;
  }
  return after;
}

// With a duration, an hour that the clocks repeat has its own windows, and a start that the clocks
// skip falls on the change.

Time WindowGrid::start_at(Time time) const {
  const Duration own = offset(time);
  const Time local = truncate_local(shifted(time, own), every_);
  if (every_.unit != PeriodUnit::Nanoseconds) return instant(local);
  const Time start = shifted(local, -own);
  if (offset(start) == own) return start;
  const Time change = clock_change(start, time);
  return local >= shifted(change, offset(start)) ? change : start_at(change - kTick);
}

Time WindowGrid::start_after(Time time) const {
  const Duration own = offset(time);
  const Time local = add_to_local(truncate_local(shifted(time, own), every_), every_);
  if (every_.unit != PeriodUnit::Nanoseconds) return instant(local);
  const Time start = shifted(local, -own);
  if (offset(start) == own) return start;
  const Time change = clock_change(time, start);
  return start_at(change) == change ? change : start_after(change);
}

Time WindowGrid::end_of(Time start) const {
  const Time next = start_after(start);
  if (is_tumbling()) return next;
  // A clock change can delay the next start, and no row may fall between two windows.
  return std::max(next, size_.unit == PeriodUnit::Nanoseconds
                            ? shifted(start, size_.nominal())
                            : instant(add_to_local(shifted(start, offset(start)), size_)));
}

std::span<const WindowGrid::Bounds> WindowGrid::covering(Time time) {
  if (valid_.start <= time && time < valid_.end) return windows_;
  const Time latest = start_at(time);
  windows_.assign(1, {latest, end_of(latest)});
  valid_ = {latest, is_tumbling() ? windows_.front().end : start_after(latest)};
  while (!is_tumbling() && windows_.back().start > kEarliestTime + every_.nominal()) {
    const Time start = start_at(windows_.back().start - kTick);
    const Time end = end_of(start);
    if (end <= time) {
      valid_.start = std::max(valid_.start, end);
      break;
    }
    valid_.end = std::min(valid_.end, end);
    windows_.push_back({start, end});
  }
  std::ranges::reverse(windows_);
  return windows_;
}

std::span<const WindowGrid::Bounds> WindowGrid::overlapping(Time from, Time to) {
  const std::span<const Bounds> first = covering(from);
  if (to < valid_.end) return first;
  if (elapsed(from, to) / static_cast<std::uint64_t>(every_.nominal().count()) > kMostSpanned) {
    return {};
  }
  overlapping_.assign(first.begin(), first.end());
  for (Time start = start_after(first.back().start); start <= to && start != Time::max();
       start = start_after(start)) {
    overlapping_.push_back({start, end_of(start)});
  }
  return overlapping_;
}

}  // namespace stillwell::detail
