#include "io/columnar/arrow/spelling.hpp"

#include <array>
#include <charconv>

#include <fmt/format.h>

#include "stillwell/core/text.hpp"
#include "stillwell/core/time.hpp"

namespace stillwell::detail::columnar {
namespace {

constexpr std::int64_t kDayLength = std::int64_t{86'400} * 1'000'000'000;
/// The calendar repeats every 400 years, and a `Time` covers the 400 from 1800.
constexpr Instant kCycle = Instant{146'097} * kDayLength;
constexpr std::int64_t kCycleYears = 400;
constexpr std::int64_t kFirstYear = 1800;
constexpr Instant kFirstInstant = Instant{-62'091} * kDayLength;
constexpr std::string_view kEndOfDay = "24:00:00";

Instant floor_divide(Instant a, Instant b) { return (a / b) - (a % b < 0 ? 1 : 0); }

}  // namespace

std::int64_t step_of(const arrow::DataType& type) {
  constexpr std::array<std::int64_t, 4> kSteps{1'000'000'000, 1'000'000, 1'000, 1};
  switch (type.id()) {
    case arrow::Type::DATE32:
      return kDayLength;
    case arrow::Type::DATE64:
      return kSteps[arrow::TimeUnit::MILLI];
    case arrow::Type::TIMESTAMP:
      return kSteps.at(as<arrow::TimestampType>(type).unit());
    case arrow::Type::DURATION:
      return kSteps.at(as<arrow::DurationType>(type).unit());
    default:
      return kSteps.at(as<arrow::TimeType>(type).unit());
  }
}

std::string spell_instant(Instant instant) {
  const Instant cycles = floor_divide(instant - kFirstInstant, kCycle);
  std::string text =
      format_time(Time{Duration{static_cast<std::int64_t>(instant - (cycles * kCycle))}});
  if (cycles == 0) return text;
  const auto year = static_cast<std::int64_t>(std::stoi(text) + (cycles * kCycleYears));
  return fmt::format("{}{:04}{}", year < 0 ? "-" : "", std::abs(year), text.substr(4));
}

std::optional<Instant> read_instant(std::string_view text) {
  text = trim(text);
  std::int64_t year = 0;
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), year);
  if (error != std::errc{} || rest - text.data() < 4 || rest - text.data() > 13)
    return std::nullopt;
  const Instant cycles = floor_divide(year - kFirstYear, kCycleYears);
  const std::optional<Time> time =
      cycles == 0 ? parse_time(text)
                  : parse_time(std::to_string(static_cast<int>(year - (cycles * kCycleYears))) +
                               std::string{rest, text.data() + text.size()});
  if (!time) return std::nullopt;
  return time->time_since_epoch().count() + (cycles * kCycle);
}

std::string spell_time_of_day(Instant since_midnight) {
  if (since_midnight == kDayLength) return std::string{kEndOfDay};
  const std::string text = spell_instant(since_midnight);
  const std::size_t start = text.find('T') + 1;
  return text.substr(start, text.size() - start - 1);
}

std::optional<Instant> read_time_of_day(std::string_view text) {
  if (text == kEndOfDay) return kDayLength;
  if (text.find_first_of("+-") != std::string_view::npos) return std::nullopt;
  return read_instant("1970-01-01T" + std::string{trim(text)});
}

std::string spell_decimal(const arrow::Decimal256& units, int scale) {
  std::string text = units.ToIntegerString();
  const std::size_t sign = text.starts_with('-') ? 1 : 0;
  const auto places = static_cast<std::size_t>(std::abs(scale));
  if (scale <= 0) return text == "0" ? text : text.append(places, '0');
  const std::size_t digits = text.size() - sign;
  if (digits <= places) text.insert(sign, places + 1 - digits, '0');
  return text.insert(text.size() - places, 1, '.');
}

std::optional<arrow::Decimal256> read_decimal(std::string_view text, int precision, int scale) {
  constexpr int kMostDigits = arrow::Decimal256::kMaxPrecision;
  arrow::Decimal256 units;
  int own_precision = 0;
  int own_scale = 0;
  if (!arrow::Decimal256::FromString(trim(text), &units, &own_precision, &own_scale).ok() ||
      own_precision > kMostDigits || std::abs(own_scale - scale) > kMostDigits) {
    return std::nullopt;
  }
  const auto scaled = units.Rescale(own_scale, scale);
  if (!scaled.ok() || !scaled->FitsInPrecision(precision)) return std::nullopt;
  return *scaled;
}

bool is_uuid(const arrow::DataType& type) {
  return type.id() == arrow::Type::EXTENSION &&
         as<arrow::ExtensionType>(type).extension_name() == "arrow.uuid";
}

}  // namespace stillwell::detail::columnar
