#include "state/job/settings.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "stillwell/core/expression.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell {
namespace detail {
namespace {

using Type = Setting::Type;

void read(const Value& value, bool& out) { out = value.as_bool(); }
void read(const Value& value, std::int64_t& out) { out = value.as_integer(); }
void read(const Value& value, std::string& out) { out = value.as_string(); }

void read(const Value& value, std::vector<std::string>& out) {
  out = value.as_strings();
  if (out.empty()) throw UsageError("expected a column's name, found none");
}

void read(const Value& value, std::optional<Duration>& out) {
  if (value.is_number() && value.as_number() == 0) {
    out = Duration{};
    return;
  }
  out = value.is<std::string>() ? parse_duration(value.as_string()) : std::nullopt;
  if (!out) throw UsageError("expected a duration such as 30s or 2h, found " + value.json());
}

void read(const Value& value, std::optional<std::int64_t>& out) {
  out = value.is_number() ? value.as_integer() : std::optional<std::int64_t>{};
  if (value.is<std::string>()) out = parse_size(value.as_string());
  if (out.value_or(-1) < 0) {
    throw UsageError("expected a size such as 65536 or 64KiB, found " + value.json());
  }
}

void read(const Value& value, std::optional<WorkerCount>& out) {
  out = WorkerCount::from_value(value);
}

Value write(const std::optional<WorkerCount>& count) { return count ? count->value() : Value{}; }
Value write(const std::optional<Duration>& span) { return span ? format_duration(*span) : Value{}; }
Value write(const std::vector<std::string>& names) { return Value::strings(names); }
Value write(const auto& other) { return to_value(other); }

std::int64_t amount(std::int64_t count) { return count; }
std::int64_t amount(const std::optional<std::int64_t>& size) { return size.value_or(1); }
std::int64_t amount(const std::optional<Duration>& span) { return span ? span->count() : 1; }
std::int64_t amount(const auto& /*other*/) { return 1; }

template <auto Member>
constexpr Setting::Access member(Type type) {
  return {type,
          [](const Job& job) {
            static const Job defaults;
            return job.*Member == defaults.*Member ? Value{} : write(job.*Member);
          },
          [](Job& job, const Value& value) { read(value, job.*Member); },
          [](const Job& job) { return amount(job.*Member); }};
}

Value get_key(const Job& job) {
  if (job.key.empty()) return {};
  return job.key.size() == 1 ? Value{job.key.front()} : Value::strings(job.key);
}

constexpr Setting::Access kKey{Type::Names, get_key,
                               [](Job& job, const Value& value) { job.key = value.as_strings(); }};

constexpr Setting::Access kTime{
    Type::Names,
    [](const Job& job) {
      if (job.time.empty()) return Value{};
      return job.time_of_day.empty() ? Value{job.time} : Value::list({job.time, job.time_of_day});
    },
    [](Job& job, const Value& value) {
      std::vector<std::string> parts = value.as_strings();
      if (parts.size() > 2) throw UsageError("expected one column, or a date and a time of day");
      parts.resize(2);
      job.time = parts[0];
      job.time_of_day = parts[1];
    }};

constexpr Setting::Access kTimeUnit{
    Type::Text,
    [](const Job& job) { return job.time_unit ? time_unit_name(*job.time_unit) : Value{}; },
    [](Job& job, const Value& value) {
      job.time_unit = parse_time_unit(value.is<std::string>() ? value.as_string() : value.json());
    }};

constexpr Setting::Access kWhere{Type::Text, member<&Job::where>(Type::Text).get,
                                 [](Job& job, const Value& value) {
                                   (void)Expression{value.as_string()};
                                   job.where = value.as_string();
                                 }};

using enum Setting::Trait;

constexpr Setting kSettings[] = {
    {"key", kKey, "COLUMN", "The column, or the columns, whose values each have their own state"},
    {"time", kTime, "COLUMN", "The column with each row's time, or a date and a time-of-day column",
     Stored},
    {"time_unit", kTimeUnit, "s|ms|us|ns", "The unit of numbers in the time column"},
    {"time_format", member<&Job::time_format>(Type::Text), "FORMAT",
     "The format of texts in the time column, such as '%d/%m/%Y %H:%M', or excel", NeedsTime},
    {"timezone", member<&Job::timezone>(Type::Text), "ZONE",
     "The zone of times that name none, such as Europe/Paris (UTC)",
     NeedsTime | Stored | NeedsEvolve},
    {"ambiguous_time", member<&Job::ambiguous_time>(Type::Text), "earlier|later",
     "How to read a local time that occurs twice when the clocks go back", NeedsTime},
    {"max_delay", member<&Job::max_delay>(Type::Duration), "DURATION",
     "Reorder each key's rows by time, waiting this long for late ones",
     NeedsTime | Stored | NeedsEvolve | MayBeZero},
    {"max_ahead", member<&Job::max_ahead>(Type::Duration), "DURATION",
     "Reject a lone row that is this far past its key's newest", NeedsTime | Stored | NeedsEvolve},
    {"reject_duplicates", member<&Job::reject_duplicates>(Type::Flag), "",
     "Reject a row that repeats a key and time", NeedsTime | Stored | NeedsEvolve},
    {"ttl", member<&Job::ttl>(Type::Duration), "DURATION",
     "Drop a key's state after a longer gap in its rows", NeedsTime | Stored | NeedsEvolve},
    {"where", kWhere, "EXPRESSION", "Write only the rows for which it is true, such as 'x > 0'"},
    {"columns", member<&Job::columns>(Type::Names), "COLUMN,...",
     "Write only these columns, in this order", CommaSeparated},
    {"idle_timeout", member<&Job::idle_timeout>(Type::Duration), "DURATION",
     "After this long without rows, release a key's held rows, and let the stream clock run on"},
    {"max_held", member<&Job::max_held>(Type::Count), "ROWS",
     "The most rows that one key may have in one buffer (1,000,000)"},
    {"max_state_size", member<&Job::max_state_size>(Type::Size), "SIZE",
     "The largest state that one key may have in one stage (256MiB)"},
    {"max_pending", member<&Job::max_pending>(Type::Count), "ROWS",
     "The most unconfirmed rows that the outbox may hold (1,000,000)", NoFlag},
    {"max_ids", member<&Job::max_ids>(Type::Count), "IDS",
     "How many of the latest ids are remembered (100,000)", NoFlag},
    {"workers", member<&Job::workers>(Type::Workers), "N|auto",
     "The number of worker threads, which changes no result (one for each CPU)"},
    {"memory_limit", member<&Job::memory_limit>(Type::Size), "SIZE",
     "Past this, such as 1GiB, cold keys are evicted to the store (a quarter of the memory)"},
    {"history", member<&Job::history>(Type::Duration), "DURATION",
     "How long the store keeps old commits (1d)", Stored | MayBeZero},
    {"history_size", member<&Job::history_size>(Type::Size), "SIZE",
     "The most space that old commits may take (8MiB)", Stored | MayBeZero}};

}  // namespace

std::span<const Setting> settings() { return kSettings; }

void check_settings(const Job& job) {
  for (const Setting& setting : kSettings) {
    const bool may_be_zero = setting.has(MayBeZero);
    if (setting.access.amount(job) < (may_be_zero ? 0 : 1)) {
      throw UsageError(
          fmt::format("{} must be {} 0", setting.name, may_be_zero ? "at least" : "more than"));
    }
    if (setting.has(NeedsTime) && job.time.empty() && !setting.access.get(job).is_null()) {
      throw UsageError(fmt::format("{} needs a time column", setting.name));
    }
  }
}

}  // namespace detail

void Job::set(std::string_view name, const Value& value) {
  const std::span all = detail::settings();
  const auto setting = std::ranges::find(all, name, &detail::Setting::name);
  if (setting == all.end()) {
    std::vector<std::string> names;
    for (const detail::Setting& known : all) names.emplace_back(known.name);
    names.insert(names.end(), {"stage", "output"});
    throw UsageError(detail::unknown_name("setting", name, names));
  }
  try {
    if (!value.is_null()) setting->access.set(*this, value);
  } catch (const UsageError& error) {
    if (std::string_view{error.what()}.starts_with(name)) throw;
    throw UsageError(fmt::format("{}: {}", name, error.what()));
  }
}

Value Job::settings() const {
  Value all = Value::object({});
  for (const detail::Setting& setting : detail::settings()) {
    if (Value value = setting.access.get(*this); !value.is_null()) {
      all.set(setting.name, std::move(value));
    }
  }
  return all;
}

}  // namespace stillwell
