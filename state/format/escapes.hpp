#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "stillwell/core/value.hpp"

// Escapes for values that JSON and SQL cannot represent.

namespace stillwell::detail::json {

/// The NaN bit patterns that have names: the default NaN, and the one that encodes Python's None.
inline constexpr std::uint64_t kNan64 = 0x7FF8'0000'0000'0000;
inline constexpr std::uint32_t kNan32 = 0x7FC0'0000;
inline constexpr std::uint64_t kNone64 = 0x7FF8'0000'4E6F'6E65;

bool is_utf8(std::string_view text);
/// Returns valid UTF-8 unchanged. Otherwise escapes each non-ASCII byte, as in `\xe9`.
std::string readable(std::string_view bytes);
/// Applies `readable` to every string and member name in a value, so that its JSON is valid.
Value escape_invalid_utf8(const Value& value);
std::string to_hex(std::string_view bytes);
std::optional<std::string> from_hex(std::string_view digits);
/// Converts between a UUID's 16 bytes and its text. The parser does not check the length.
std::string format_uuid(std::string_view bytes);
std::optional<std::string> parse_uuid(std::string_view text);
/// Percent-encodes all but the unreserved characters of RFC 3986, and those in `kept`.
std::string percent_encode(std::string_view text, std::string_view kept = {});
/// Decodes a URL component. Returns nullopt if it has a stray `%`.
std::optional<std::string> percent_decode(std::string_view text);

/// Returns NUL-free UTF-8: the bytes themselves if that is unambiguous, else `$bytes:` and hex.
std::string escape_bytes(std::string_view bytes);
/// The inverse of `escape_bytes`.
std::string unescape_bytes(std::string_view text);

/// Whether a map with this schema can be written as an object instead of a list of pairs.
inline bool has_text_keys(const Value::List& map) {
  return map[1] == Value{"text"} || map[1] == Value::list({"loose", "text"});
}

}  // namespace stillwell::detail::json
