#include "io/avro/logical.hpp"

#include <algorithm>
#include <charconv>

#include <fmt/format.h>

namespace stillwell::detail::avro {
namespace {

// `Time` covers under 600 years, and 0001-01-01 and 9999-12-31 are common as sentinels. The
// calendar repeats every 400 years, so a date is converted in the cycle that starts in 1800.
constexpr std::int64_t kCycleYears = 400;
constexpr std::int64_t kCycleDays = 146'097;
constexpr std::int64_t kCycleFirstYear = 1800;
constexpr std::int64_t kCycleFirstDay = -62'091;
constexpr std::int64_t kFirstDay = -719'162;
constexpr std::int64_t kLastDay = 2'932'896;
constexpr std::string_view kEpochDate = "1970-01-01T";

std::int64_t floor_divide(std::int64_t a, std::int64_t b) { return (a / b) - (a % b < 0 ? 1 : 0); }

std::optional<std::int64_t> year_of(std::string_view text) {
  std::int64_t year = 0;
  if (text.size() < 4 ||
      std::from_chars(text.data(), text.data() + 4, year).ptr != text.data() + 4) {
    return std::nullopt;
  }
  return year;
}

bool has_sign_bit(std::string_view bytes) {
  return !bytes.empty() && static_cast<unsigned char>(bytes.front()) >= 0x80;
}

/// Sets a big-endian integer to `bytes * factor + carry`, modulo its size.
void multiply_add(std::string& bytes, unsigned factor, unsigned carry) {
  for (std::size_t i = bytes.size(); i-- > 0; carry >>= 8) {
    carry += static_cast<unsigned char>(bytes[i]) * factor;
    bytes[i] = static_cast<char>(carry);
  }
}

void negate(std::string& bytes) {
  for (char& byte : bytes) byte = static_cast<char>(~byte);
  multiply_add(bytes, 1, 1);
}

}  // namespace

std::optional<std::string> format_ticks(const Type& type, std::int64_t ticks) {
  const std::int64_t per_day = std::chrono::days{1} / type.unit;
  const std::int64_t day = floor_divide(ticks, per_day);
  if (day < kFirstDay || day > kLastDay || (type.logical == Logical::TimeOfDay && day != 0)) {
    return std::nullopt;
  }
  const std::int64_t cycles = floor_divide(day - kCycleFirstDay, kCycleDays);
  const std::int64_t in_day = ((ticks % per_day) + per_day) % per_day;
  std::string text =
      format_time(Time{std::chrono::days{day - (cycles * kCycleDays)} + (in_day * type.unit)});
  if (cycles != 0) {
    text.replace(0, 4, fmt::format("{:04}", year_of(text).value_or(0) + (cycles * kCycleYears)));
  }
  if (type.logical != Logical::Timestamp) text.pop_back();
  if (type.logical == Logical::Date) text.resize(kEpochDate.size() - 1);
  if (type.logical == Logical::TimeOfDay) text.erase(0, kEpochDate.size());
  return text;
}

std::optional<std::int64_t> parse_ticks(const Type& type, std::string_view text) {
  std::string whole{type.logical == Logical::TimeOfDay ? kEpochDate : ""};
  whole += text;
  const std::optional<std::int64_t> year = year_of(whole);
  if (!year) return std::nullopt;
  const std::int64_t cycles = floor_divide(*year - kCycleFirstYear, kCycleYears);
  if (cycles != 0) whole.replace(0, 4, std::to_string(*year - (cycles * kCycleYears)));
  const std::optional<Time> time = parse_time(whole);
  if (!time || time->time_since_epoch() % type.unit != Duration{}) return std::nullopt;
  const auto day = std::chrono::floor<std::chrono::days>(*time);
  const std::int64_t days = day.time_since_epoch().count() + (cycles * kCycleDays);
  // Before 1970, the count goes back from the day's end, whose own count cannot overflow first.
  const std::int64_t carry = days < 0 ? 1 : 0;
  const std::int64_t rest = (*time - day - std::chrono::days{carry}) / type.unit;
  std::int64_t ticks = 0;
  if (__builtin_mul_overflow(days + carry, std::chrono::days{1} / type.unit, &ticks) ||
      __builtin_add_overflow(ticks, rest, &ticks)) {
    return std::nullopt;
  }
  return ticks;
}

std::string format_decimal(const Type& type, std::string_view bytes) {
  std::string magnitude{bytes};
  if (has_sign_bit(bytes)) negate(magnitude);
  std::string digits;
  while (magnitude.find_first_not_of('\0') != std::string::npos) {
    unsigned rest = 0;
    for (char& byte : magnitude) {
      rest = (rest << 8) | static_cast<unsigned char>(byte);
      byte = static_cast<char>(rest / 10);
      rest %= 10;
    }
    digits += static_cast<char>('0' + rest);
  }
  digits.resize(std::max(digits.size(), type.scale + 1), '0');
  if (type.scale > 0) digits.insert(type.scale, 1, '.');
  if (has_sign_bit(bytes)) digits += '-';
  std::ranges::reverse(digits);
  return digits;
}

std::optional<std::string> parse_decimal_bytes(const Type& type, std::string_view text) {
  const bool is_negative = text.starts_with('-');
  text.remove_prefix(is_negative ? 1 : 0);
  const std::size_t point = std::min(text.find('.'), text.size());
  const std::string_view fraction = text.substr(std::min(point + 1, text.size()));
  if (point == 0 || fraction.find_first_not_of('0', type.scale) != std::string_view::npos) {
    return std::nullopt;
  }
  std::string digits = std::string{text.substr(0, point)}.append(fraction);
  digits.resize(point + type.scale, '0');

  std::string bytes(1, '\0');
  for (const char digit : digits) {
    if (digit < '0' || digit > '9' || bytes.size() > kLongestDecimal) return std::nullopt;
    multiply_add(bytes, 10, static_cast<unsigned>(digit - '0'));
    if (bytes.front() != '\0') bytes.insert(0, 1, '\0');
  }
  if (is_negative) negate(bytes);
  const char sign = bytes.front();
  if (bytes.size() > 1 && has_sign_bit(bytes) == has_sign_bit(bytes.substr(1))) bytes.erase(0, 1);
  if (type.kind != Kind::Fixed) return bytes;
  if (bytes.size() > type.size) return std::nullopt;
  return bytes.insert(0, type.size - bytes.size(), sign);
}

}  // namespace stillwell::detail::avro
