#include "stillwell/core/time.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include <fmt/format.h>

#include "stillwell/core/error.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell {
namespace {

using namespace std::chrono_literals;
__extension__ using Wide = __int128;

struct Unit {
  std::string_view name;
  Duration length;
};

constexpr std::array<Unit, 14> kUnits{{{"d", 24h},
                                       {"h", 1h},
                                       {"m", 1min},
                                       {"s", 1s},
                                       {"ms", 1ms},
                                       {"us", 1us},
                                       {"ns", 1ns},
                                       {"min", 1min},
                                       {"w", 7 * 24h},
                                       // pandas aliases. M is omitted, since it means a month
                                       // there.
                                       {"W", 7 * 24h},
                                       {"D", 24h},
                                       {"H", 1h},
                                       {"T", 1min},
                                       {"S", 1s}}};

bool is_digit(char c) { return c >= '0' && c <= '9'; }

std::optional<Duration> narrow(Wide nanoseconds) {
  constexpr Wide kMost = std::numeric_limits<std::int64_t>::max();
  if (nanoseconds > kMost || nanoseconds < -kMost) return std::nullopt;
  return Duration{static_cast<std::int64_t>(nanoseconds)};
}

/// Parses text from left to right. A missing or invalid part clears `ok`.
struct Cursor {
  std::string_view rest;
  bool ok = true;

  bool skip(char c) {
    if (!rest.starts_with(c)) return false;
    rest.remove_prefix(1);
    return true;
  }
  void expect(char c) { ok &= skip(c); }
  [[nodiscard]] bool at_digit() const { return !rest.empty() && is_digit(rest.front()); }
  int digit() {
    const int value = rest.front() - '0';
    rest.remove_prefix(1);
    return value;
  }
  int number(int digits, int most) {
    int value = 0;
    for (; digits > 0 && at_digit(); --digits) value = (value * 10) + digit();
    ok &= digits == 0 && value <= most;
    return value;
  }
  /// Parses the digits after a decimal point as a fraction of `unit`, in nanoseconds.
  std::int64_t fraction(Duration unit) {
    std::int64_t numerator = 0;
    std::int64_t denominator = 1;
    while (at_digit()) {
      const int next = digit();
      if (denominator > std::numeric_limits<std::int64_t>::max() / 10) continue;
      numerator = (numerator * 10) + next;
      denominator *= 10;
    }
    if (unit.count() % denominator == 0) return numerator * (unit.count() / denominator);
    return static_cast<std::int64_t>(Wide{numerator} * unit.count() / denominator);
  }
};

Duration read_time_of_day(Cursor& in) {
  Duration time = std::chrono::hours{in.number(2, 23)};
  in.expect(':');
  time += std::chrono::minutes{in.number(2, 59)};
  if (in.skip(':')) {
    time += std::chrono::seconds{in.number(2, 60)};
    if (in.skip('.') || in.skip(',')) {
      in.ok &= in.at_digit();
      time += Duration{in.fraction(1s)};
    }
  }
  return time;
}

Duration read_zone(Cursor& in) {
  in.skip(' ');
  if (in.rest == "UTC") in.rest = {};
  if (in.rest.empty() || in.skip('Z') || in.skip('z')) return {};
  const bool west = in.skip('-');
  if (!west) in.expect('+');
  Duration offset = std::chrono::hours{in.number(2, 23)};
  if (in.skip(':') || in.at_digit()) offset += std::chrono::minutes{in.number(2, 59)};
  return west ? -offset : offset;
}

}  // namespace

std::optional<Duration> detail::parse_multiple(std::string_view text, Duration unit) {
  Cursor in{text};
  const bool negative = in.skip('-');
  Wide whole = 0;
  const bool plain = in.at_digit();
  while (in.at_digit() && narrow(whole)) whole = (whole * 10) + in.digit();
  const Wide total = (whole * unit.count()) + (in.skip('.') ? in.fraction(unit) : 0);
  if (plain && in.rest.empty()) return narrow(negative ? -total : total);

  const auto number = parse_number(text);
  if (!number || text.find_first_of("0123456789") == std::string_view::npos) return std::nullopt;
  const double nanoseconds = std::round(*number * static_cast<double>(unit.count()));
  if (!(std::abs(nanoseconds) < 0x1p63)) return std::nullopt;
  return Duration{static_cast<std::int64_t>(nanoseconds)};
}

std::optional<Duration> parse_duration(std::string_view text) {
  text = detail::trim(text);
  if (text.empty()) return std::nullopt;
  Wide total = 0;
  while (!text.empty()) {
    const std::string_view number = text.substr(0, text.find_first_not_of("0123456789."));
    text = detail::trim(text.substr(number.size()));
    const std::string_view name = text.substr(0, text.find_first_of("0123456789. "));
    text = detail::trim(text.substr(name.size()));
    const auto* unit = std::ranges::find(kUnits, name, &Unit::name);
    if (unit == kUnits.end()) return std::nullopt;
    const auto part = detail::parse_multiple(number, unit->length);
    if (!part) return std::nullopt;
    total += part->count();
  }
  return narrow(total);
}

std::string format_duration(Duration duration) {
  if (duration == 0s) return "0s";
  const auto* unit =
      std::ranges::find_if(kUnits, [&](const Unit& u) { return duration % u.length == 0s; });
  return fmt::format("{}{}", duration / unit->length, unit->name);
}

std::optional<Time> parse_time(std::string_view text) {
  Cursor in{detail::trim(text)};
  const std::chrono::year year{in.number(4, 9999)};
  in.expect('-');
  const std::chrono::month month{static_cast<unsigned>(in.number(2, 12))};
  in.expect('-');
  const std::chrono::day day{static_cast<unsigned>(in.number(2, 31))};
  const std::chrono::year_month_day date{year, month, day};
  if (!in.ok || !date.ok()) return std::nullopt;

  Duration into_day{};
  if (in.skip('T') || in.skip(' ') || in.skip('t')) {
    into_day = read_time_of_day(in);
    into_day -= read_zone(in);
  }
  if (!in.ok || !in.rest.empty()) return std::nullopt;
  const Wide days = std::chrono::sys_days{date}.time_since_epoch().count();
  const auto since_epoch = narrow((days * Duration{24h}.count()) + into_day.count());
  if (!since_epoch) return std::nullopt;
  return Time{*since_epoch};
}

std::string format_time(Time time) {
  // Seconds first: the start of the earliest day does not fit in nanoseconds.
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
  const auto day = std::chrono::floor<std::chrono::days>(seconds);
  const std::chrono::year_month_day date{day};
  const std::chrono::hh_mm_ss clock{seconds - day};
  std::string text =
      fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}", static_cast<int>(date.year()),
                  static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()),
                  clock.hours().count(), clock.minutes().count(), clock.seconds().count());
  if (const Duration fraction = ((time.time_since_epoch() % 1s) + 1s) % 1s; fraction != 0s) {
    text += fmt::format(".{:09}", fraction.count());
    while (text.ends_with("000")) text.resize(text.size() - 3);
  }
  return text + 'Z';
}

Duration detail::parse_time_unit(std::string_view name) {
  if (name != "s" && name != "ms" && name != "us" && name != "ns") {
    throw UsageError("time_unit must be s, ms, us or ns, not " + quote(name));
  }
  return parse_duration("1" + std::string{name}).value_or(Duration{});
}

std::string detail::time_unit_name(Duration unit) { return format_duration(unit).substr(1); }

}  // namespace stillwell
