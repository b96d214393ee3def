#pragma once

#include <string_view>

#include "stillwell/core/archive.hpp"

namespace stillwell::detail::kafka {

/// A message that waits to be published. docs/format.md gives the encoding. No value is empty, so
/// an empty one announces headers, and an outbox from before headers reads the same.
struct OutboxMessage {
  /// Empty if the message has none.
  std::string_view key;
  std::string_view value;
  std::string_view headers;

  void write(Buffer& out) const {
    append_length(out, key.empty() ? 0 : key.size() + 1);
    out.append(key);
    if (!headers.empty()) {
      append_length(out, 0);
      append_text_with_length(out, headers);
    }
    append_text_with_length(out, value);
  }

  static OutboxMessage read(ByteReader& in) {
    OutboxMessage message{};
    if (const std::uint64_t length = in.take_length(); length > 0)
      message.key = in.take(length - 1);
    message.value = in.take_text();
    if (message.value.empty()) {
      message.headers = in.take_text();
      message.value = in.take_text();
    }
    return message;
  }
};

}  // namespace stillwell::detail::kafka
