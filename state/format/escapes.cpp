#include "state/format/escapes.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>

#include <fmt/format.h>
#include <simdjson.h>

namespace stillwell::detail::json {

constexpr std::string_view kBytes = "$bytes:";

bool is_utf8(std::string_view text) {
  constexpr std::size_t kShort = 64;
  const auto is_ascii = [](unsigned char c) { return c < 0x80; };
  return (text.size() < kShort && std::ranges::all_of(text, is_ascii)) ||
         simdjson::validate_utf8(text.data(), text.size());
}

std::string readable(std::string_view bytes) {
  if (is_utf8(bytes)) return std::string{bytes};
  std::string text;
  for (const char& c : bytes) text += (c & 0x80) != 0 ? "\\x" + to_hex({&c, 1}) : std::string{c};
  return text;
}

Value escape_invalid_utf8(const Value& value) {
  if (value.is<std::string>()) return readable(value.as_string());
  if (value.is<Value::List>()) {
    Value::List items;
    for (const Value& item : value.as_list()) items.push_back(escape_invalid_utf8(item));
    return items;
  }
  if (!value.is<Value::Object>()) return value;
  Value::Object members;
  for (const auto& [name, member] : value.as_object()) {
    members.push_back({readable(name), escape_invalid_utf8(member)});
  }
  return members;
}

std::string to_hex(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string hex;
  hex.reserve(2 * bytes.size());
  for (const char c : bytes) {
    hex += kDigits[static_cast<unsigned char>(c) / 16U];
    hex += kDigits[static_cast<unsigned char>(c) % 16U];
  }
  return hex;
}

std::optional<std::string> from_hex(std::string_view digits) {
  if (digits.size() % 2 != 0) return std::nullopt;
  std::string bytes;
  for (const char* at = digits.data(); at != digits.data() + digits.size(); at += 2) {
    std::uint8_t byte = 0;
    if (std::from_chars(at, at + 2, byte, 16).ptr != at + 2) return std::nullopt;
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

std::string format_uuid(std::string_view bytes) {
  std::string text = to_hex(bytes);
  for (const std::size_t dash : {8U, 13U, 18U, 23U}) text.insert(dash, 1, '-');
  return text;
}

std::optional<std::string> parse_uuid(std::string_view text) {
  std::string digits{text};
  std::erase(digits, '-');
  return from_hex(digits);
}

std::string percent_encode(std::string_view text, std::string_view kept) {
  std::string encoded;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    const bool is_plain = (byte < 0x80 && std::isalnum(byte) != 0) ||
                          std::string_view{"-._~"}.find(c) != std::string_view::npos ||
                          kept.find(c) != std::string_view::npos;
    encoded += is_plain ? std::string{c} : fmt::format("%{:02X}", byte);
  }
  return encoded;
}

std::optional<std::string> percent_decode(std::string_view text) {
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '%') {
      plain += text[at];
      continue;
    }
    const auto byte = from_hex(text.substr(at + 1, 2));
    if (!byte || byte->empty()) return std::nullopt;
    plain += *byte;
    at += 2;
  }
  return plain;
}

std::string escape_bytes(std::string_view bytes) {
  const bool is_plain =
      is_utf8(bytes) && bytes.find('\0') == std::string_view::npos && !bytes.starts_with(kBytes);
  return is_plain ? std::string{bytes} : std::string{kBytes} + to_hex(bytes);
}

std::string unescape_bytes(std::string_view text) {
  if (!text.starts_with(kBytes)) return std::string{text};
  return from_hex(text.substr(kBytes.size())).value_or(std::string{text});
}

}  // namespace stillwell::detail::json
