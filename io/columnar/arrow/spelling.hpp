#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <arrow/util/decimal.h>

#include "io/columnar/arrow/support.hpp"

// Exact texts for the values that a cell has no type for, and their inverses.

namespace stillwell::detail::columnar {

/// Nanoseconds since 1970, for any year.
__extension__ using Instant = __int128;

/// The nanoseconds in one step of a timestamp, a date, a time of day or a duration.
std::int64_t step_of(const arrow::DataType& type);

/// ISO 8601 in UTC, with a `Z`.
std::string spell_instant(Instant instant);
std::optional<Instant> read_instant(std::string_view text);

/// Such as `12:30:00.250`.
std::string spell_time_of_day(Instant since_midnight);
std::optional<Instant> read_time_of_day(std::string_view text);

/// `units` times 10 to the power of minus `scale`, without an exponent.
std::string spell_decimal(const arrow::Decimal256& units, int scale);
/// Returns nullopt if digits would be lost.
std::optional<arrow::Decimal256> read_decimal(std::string_view text, int precision, int scale);

bool is_uuid(const arrow::DataType& type);

}  // namespace stillwell::detail::columnar
