#include "io/logging/log.hpp"

#include <array>
#include <atomic>
#include <chrono>
#include <cstdio>

#include <unistd.h>

#include <fmt/chrono.h>
#include <fmt/format.h>

#include "io/logging/secrets.hpp"
#include "state/format/escapes.hpp"

namespace stillwell::detail {
namespace {

std::atomic<LogFormat> chosen_log_format = LogFormat::Plain;

/// RFC 3339 in UTC, always with milliseconds, so that lines align and sort.
std::string log_time() {
  using std::chrono::system_clock;
  const system_clock::time_point now = system_clock::now();
  return fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(system_clock::to_time_t(now)),
                     now.time_since_epoch() / std::chrono::milliseconds{1} % 1000);
}

std::string log_line(LogLevel level, std::string_view event, const std::string& message,
                     const Value& details) {
  constexpr std::array kLevels{"debug", "info", "warning", "error"};
  const std::string name = kLevels.at(static_cast<std::size_t>(level));
  if (log_format() == LogFormat::Json) {
    Value line = Value::object({{"time", log_time()},
                                {"level", name},
                                {"event", event},
                                {"message", json::readable(message)}});
    for (const auto& [member, value] : details.as_object()) line.set(member, redact_texts(value));
    return json::escape_invalid_utf8(line).json();
  }
  const std::string label = level >= LogLevel::Warning ? name + ": " : "";
  if (log_format() == LogFormat::Text) return fmt::format("{} {}{}", log_time(), label, message);
  return (level == LogLevel::Error ? "stillwell: " : label) + message;
}

}  // namespace

void set_log_format(LogFormat format) { chosen_log_format = format; }
LogFormat log_format() { return chosen_log_format; }

// One call writes the whole line, so that threads do not interleave. A log that cannot be written
// must not stop the job.
void write_log(LogLevel level, std::string_view event, std::string_view message,
               const Value& details) {
  const bool erases = log_format() != LogFormat::Json && ::isatty(STDERR_FILENO) == 1;
  const std::string line =
      (erases ? kEraseLine : "") + log_line(level, event, redact(message), details) + '\n';
  (void)std::fwrite(line.data(), 1, line.size(), stderr);
}

Value redact_texts(const Value& value) {
  if (value.is<std::string>()) return redact(value.as_string());
  if (value.is<Value::List>()) {
    Value::List items = value.as_list();
    for (Value& item : items) item = redact_texts(item);
    return items;
  }
  if (!value.is<Value::Object>()) return value;
  Value::Object members = value.as_object();
  for (Member& member : members) member.value = redact_texts(member.value);
  return members;
}

}  // namespace stillwell::detail
