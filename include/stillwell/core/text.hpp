#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "stillwell/core/buffer.hpp"

namespace stillwell::detail {

/// Strips leading and trailing spaces and tabs.
std::string_view trim(std::string_view text);

/// Whether a cell is empty or a missing-value marker such as NA, NaN or null.
bool is_missing_marker(std::string_view text);
/// Whether a cell is a placeholder such as `-` or `?`, which is missing only in a numeric column.
bool is_gap_placeholder(std::string_view text);

/// Reads a cell as a number. A missing value gives `kMissing`; true and false give 1 and 0.
std::optional<double> parse_number(std::string_view text);

/// Reads a plain decimal below 2^53 in size, such as `-12.5`. Any other text gives `kMissing`.
double parse_decimal(std::string_view text);

/// Reads a number of bytes, such as `4096`, `64KiB` or `1.5GB`.
std::optional<std::int64_t> parse_size(std::string_view text);

/// Writes the shortest text that reads back as `x`. A whole number ends in `.0`.
void append_number(Buffer& out, double x);
std::string format_number(double x);

void append_json_string(Buffer& out, std::string_view text);

/// A count with its noun, as in `26,115 rows` or `1 key`.
std::string counted(std::uint64_t count, std::string_view noun);

/// Quotes and escapes user text for an error message, and truncates long text.
std::string quote(std::string_view text);

/// Truncates text to at most `most` bytes, on a UTF-8 character boundary.
std::string_view cut(std::string_view text, std::size_t most);

/// The entry of `names` with the smallest edit distance to `name`, if any is close.
std::optional<std::string> nearest(std::string_view name, std::span<const std::string> names);

/// Returns `unknown column "tmep"; did you mean "temp"?`, or lists `names` if none is close.
std::string unknown_name(std::string_view kind, std::string_view name,
                         std::span<const std::string> names);

}  // namespace stillwell::detail
