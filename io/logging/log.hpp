#pragma once

#include <cstdint>
#include <string_view>

#include "stillwell/core/value.hpp"

// The process's log, on standard error. Thread-safe.

namespace stillwell::detail {

enum class LogFormat : std::uint8_t {
  /// Bare messages, for a command that someone waits for.
  Plain,
  /// Each message follows its time.
  Text,
  /// One object for each line.
  Json,
};

enum class LogLevel : std::uint8_t { Debug, Info, Warning, Error };

/// On a terminal, erases a progress line.
inline constexpr const char* kEraseLine = "\r\x1b[K";

void set_log_format(LogFormat format);
LogFormat log_format();

/// Writes one message, with secrets redacted. Only JSON has `event` and the members of `details`.
void write_log(LogLevel level, std::string_view event, std::string_view message,
               const Value& details = Value::object({}));

/// A copy of a value with secrets redacted from its texts.
Value redact_texts(const Value& value);

}  // namespace stillwell::detail
