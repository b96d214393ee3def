#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "stillwell/core/value.hpp"

// How what JSON and SQL have no form for is spelt in them.

namespace stillwell::detail::json {

/// The NaNs that have names: the usual one, and the one that stands for Python's None.
inline constexpr std::uint64_t kNan64 = 0x7FF8'0000'0000'0000;
inline constexpr std::uint32_t kNan32 = 0x7FC0'0000;
inline constexpr std::uint64_t kNone64 = 0x7FF8'0000'4E6F'6E65;

bool is_utf8(std::string_view text);
/// The bytes if they are UTF-8, and otherwise with an escape such as `\xe9` for each beyond ASCII.
std::string readable(std::string_view bytes);
/// The same for each text and name in a value, so that its JSON is valid.
Value all_readable(const Value& value);
std::string to_hex(std::string_view bytes);
std::optional<std::string> from_hex(std::string_view digits);
/// Reads part of a URL. Nothing if it has a stray `%`.
std::optional<std::string> percent_decode(std::string_view text);

/// Any bytes as UTF-8 with no zero byte: as they are, or else as `$bytes:` and their hex.
std::string spell(std::string_view bytes);
/// The way back.
std::string unspell(std::string_view text);

/// Whether a map's schema lets it be an object, instead of a list of pairs.
inline bool has_text_keys(const Value::List& map) {
  return map[1] == Value{"text"} || map[1] == Value::list({"loose", "text"});
}

}  // namespace stillwell::detail::json
