#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "stillwell/core/buffer.hpp"

namespace stillwell::detail {

/// Without the spaces and tabs at either end.
std::string_view trim(std::string_view text);

/// Whether a cell is empty or spells a missing value, as NA, NaN and null do.
bool spells_missing(std::string_view text);
/// Whether it is a sign such as `-` or `?`, which means a missing value only in place of a number.
bool marks_gap(std::string_view text);

/// Reads a cell as a number. A missing value gives `kMissing`; true and false give 1 and 0.
std::optional<double> parse_number(std::string_view text);

/// Reads a number of bytes, such as `4096`, `64KiB` or `1.5GB`.
std::optional<std::int64_t> parse_size(std::string_view text);

/// Writes the shortest text that reads back as `x`. A whole number ends in `.0`.
void append_number(Buffer& out, double x);
std::string format_number(double x);

/// Writes UTF-8 text as a JSON string.
void append_json_string(Buffer& out, std::string_view text);

/// A count with its noun, as in `26,115 rows` or `1 key`.
std::string counted(std::uint64_t count, std::string_view noun);

/// Users' text for a message: quoted, escaped, and cut if it is long.
std::string quote(std::string_view text);

/// The start of a text, of at most so many bytes and with no character cut in two.
std::string_view cut(std::string_view text, std::size_t most);

/// The one of `names` that `name` is most likely a misspelling of, if any is near.
std::optional<std::string> nearest(std::string_view name, std::span<const std::string> names);

/// A message such as `unknown column "tmep"; did you mean "temp"?`. If nothing is near, it lists
/// the names.
std::string unknown_name(std::string_view kind, std::string_view name,
                         std::span<const std::string> names);

}  // namespace stillwell::detail
