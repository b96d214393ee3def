#pragma once

#include <optional>
#include <string>
#include <string_view>

// What this process's job files have taken from the environment. The record is process-wide,
// because any thread may write a message. Thread-safe.

namespace stillwell::detail {

/// From now on, `redact` replaces `value` with `${variable}`.
void remember_secret(const std::string& variable, const std::string& value);

/// Replaces each remembered value that is not part of a longer word. Values of under four bytes are
/// left, as they would match ordinary text. Connectors never put credentials in a message, so for
/// those this is a second defence.
std::string redact(std::string_view text);

/// Records how a job file spelt a text, with its variables.
void remember_spelling(const std::string& expanded, const std::string& written);
std::optional<std::string> spelling_of(const std::string& expanded);

}  // namespace stillwell::detail
