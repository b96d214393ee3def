#pragma once

#include <cstdint>
#include <string_view>

#include "stillwell/core/archive.hpp"

// Avro's variable-length integers, which Kafka's records also use, and Confluent's framing.

namespace stillwell::detail::avro {

/// A framed message starts with a zero byte and a big-endian schema id.
inline constexpr std::size_t kFrameBytes = 5;

inline bool is_framed(std::string_view message) {
  return message.size() >= kFrameBytes && message.front() == '\0';
}

inline std::uint32_t schema_id(std::string_view framed) {
  std::uint32_t id = 0;
  for (const char byte : framed.substr(1, 4)) id = (id << 8) | static_cast<unsigned char>(byte);
  return id;
}

inline void append_frame(Buffer& out, std::uint32_t id) {
  out.append('\0');
  for (int shift = 24; shift >= 0; shift -= 8) out.append(static_cast<char>(id >> shift));
}

inline void append_long(Buffer& out, std::int64_t value) {
  const auto doubled = static_cast<std::uint64_t>(value) << 1;
  append_length(out, value < 0 ? ~doubled : doubled);
}

inline void append_bytes(Buffer& out, std::string_view bytes) {
  append_long(out, static_cast<std::int64_t>(bytes.size()));
  out.append(bytes);
}

inline std::int64_t take_long(ByteReader& in) {
  const std::uint64_t zigzag = in.take_length();
  return static_cast<std::int64_t>((zigzag & 1) != 0 ? ~(zigzag >> 1) : zigzag >> 1);
}

}  // namespace stillwell::detail::avro
