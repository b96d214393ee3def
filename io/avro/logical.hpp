#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "io/avro/schema.hpp"

// The text of logical types' values, and back. A parser returns nullopt if it would lose anything.

namespace stillwell::detail::avro {

/// A date, a time or a timestamp in ISO 8601. Returns nullopt outside the years 1 to 9999, and for
/// a time that is outside the day.
std::optional<std::string> format_ticks(const Type& type, std::int64_t ticks);
std::optional<std::int64_t> parse_ticks(const Type& type, std::string_view text);

/// The longest decimal that is converted, which takes quadratic time. It has over 1,000 digits.
inline constexpr std::size_t kLongestDecimal = 512;

/// `bytes` is the unscaled integer, in big-endian two's complement.
std::string format_decimal(const Type& type, std::string_view bytes);
std::optional<std::string> parse_decimal_bytes(const Type& type, std::string_view text);

}  // namespace stillwell::detail::avro
