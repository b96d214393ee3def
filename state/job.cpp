#include "stillwell/state/job.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <variant>

#include <fmt/format.h>

#include "state/plan.hpp"
#include "stillwell/core/expression.hpp"
#include "stillwell/core/text.hpp"
#include "stillwell/state/map.hpp"

namespace stillwell {
namespace {

using detail::parse_size;
using detail::quote;
using detail::time_unit_name;
using detail::unknown_name;

struct Setting {
  std::string_view name;
  std::variant<std::optional<Duration> Job::*, bool Job::*, std::int64_t Job::*,
               std::optional<std::int64_t> Job::*, std::optional<WorkerCount> Job::*,
               std::string Job::*, std::vector<std::string> Job::*>
      member;
  bool needs_time = false;
};

constexpr std::array<Setting, 18> kSettings{{{"time_format", &Job::time_format, true},
                                             {"timezone", &Job::timezone, true},
                                             {"ambiguous_time", &Job::ambiguous_time, true},
                                             {"max_delay", &Job::max_delay, true},
                                             {"max_ahead", &Job::max_ahead, true},
                                             {"reject_duplicates", &Job::reject_duplicates, true},
                                             {"ttl", &Job::ttl, true},
                                             {"where", &Job::where},
                                             {"columns", &Job::columns},
                                             {"idle_timeout", &Job::idle_timeout},
                                             {"max_held", &Job::max_held},
                                             {"max_state_size", &Job::max_state_size},
                                             {"max_pending", &Job::max_pending},
                                             {"max_ids", &Job::max_ids},
                                             {"workers", &Job::workers},
                                             {"memory_limit", &Job::memory_limit},
                                             {"history", &Job::history},
                                             {"history_size", &Job::history_size}}};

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
template <class T>
Value write(const T& number) {
  return detail::to_value(number);
}

void check_setting(const Job& job, const Setting& setting) {
  const int least = setting.name == "max_delay" || setting.name.starts_with("history") ? 0 : 1;
  const auto is_in_range = [&]<class T>(T Job::* member) {
    if constexpr (std::is_same_v<T, std::optional<Duration>>) {
      return (job.*member).value_or(Duration{1}) >= Duration{least};
    } else if constexpr (std::is_same_v<T, std::int64_t> ||
                         std::is_same_v<T, std::optional<std::int64_t>>) {
      return std::optional{job.*member}.value_or(1) >= least;
    } else {
      return true;
    }
  };
  if (!std::visit(is_in_range, setting.member)) {
    throw UsageError(
        fmt::format("{} must be {} 0", setting.name, least == 0 ? "at least" : "more than"));
  }
  if (setting.needs_time && job.time.empty() && !job.settings()[setting.name].is_null()) {
    throw UsageError(fmt::format("{} needs a time column", setting.name));
  }
}

void check_stage(const Stage& stage, bool has_time) {
  if (stage.name.empty() || stage.name.starts_with('_')) {
    throw UsageError("a name must not be empty, or start with _ as the store's own tables do");
  }
  if (std::ranges::count(stage.inputs, "") > 0) throw UsageError("an input has no name");
  const Signature& signature = stage.op.signature();
  if (signature.has_timers && !has_time) {
    throw UsageError("it has timers, so the job needs a time column");
  }
  if (signature.needs_time && !has_time) {
    throw UsageError(signature.name() + " measures durations, so the job needs a time column");
  }
  signature.check_call(stage.bound_inputs().size(), !stage.target.empty(), has_time);
}

}  // namespace

std::vector<NamedInput> Stage::bound_inputs() const {
  const std::vector<NamedInput>& named = op.signature().named_inputs;
  const auto is_given = [&](const NamedInput& input) {
    return inputs.empty() || std::ranges::count(inputs, input.name) > 0;
  };
  if (std::ranges::none_of(named, is_given)) {
    std::vector<NamedInput> bound;
    bound.reserve(inputs.size());
    for (const std::string& input : inputs) bound.push_back({input});
    return bound;
  }
  if (const auto absent = std::ranges::find_if_not(named, is_given); absent != named.end()) {
    throw UsageError(absent->locate(unknown_name("input", absent->name, inputs)));
  }
  return named;
}

std::vector<OutputColumn> Stage::outputs() const {
  std::vector<OutputColumn> columns = op.signature().outputs;
  for (OutputColumn& column : columns) {
    column.name = columns.size() == 1 ? name : name + "_" + column.name;
  }
  return columns;
}

Signature detail::map_signature(Value schema, std::vector<OutputColumn> outputs, bool has_timers) {
  Value types = Value::object({});
  for (const OutputColumn& output : outputs) types.set(output.name, type_name(output.type));
  return {.description = Value::object({{"op", "stateful_map"}, {"output", types}}),
          .schema = std::move(schema),
          .state_version = 1,
          .input = InputKind::Numbers,
          .arity = {0, std::numeric_limits<std::size_t>::max()},
          .outputs = std::move(outputs),
          .pace = Pace::Map,
          .has_timers = has_timers};
}

void Job::set(std::string_view name, const Value& value) {
  std::vector<std::string> names{"key", "time", "time_unit"};
  for (const Setting& setting : kSettings) names.emplace_back(setting.name);
  if (std::ranges::count(names, name) == 0) {
    names.emplace_back("stage");
    throw UsageError(unknown_name("setting", name, names));
  }
  if (value.is_null()) return;
  if (name == "time_unit") {
    time_unit = parse_time_unit(value.is<std::string>() ? value.as_string() : value.json());
    return;
  }
  try {
    if (name == "key") key = value.as_strings();
    if (name == "time") {
      std::vector<std::string> parts = value.as_strings();
      if (parts.size() > 2) throw UsageError("expected one column, or a date and a time of day");
      parts.resize(2);
      time = parts[0];
      time_of_day = parts[1];
    }
    if (name == "where") (void)Expression{value.as_string()};
    for (const Setting& setting : kSettings) {
      if (setting.name != name) continue;
      std::visit([&](auto member) { read(value, this->*member); }, setting.member);
    }
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("{}: {}", name, error.what()));
  }
}

Value Job::settings() const {
  static const Job defaults;
  Value all = Value::object({});
  if (!key.empty()) all.set("key", key.size() == 1 ? Value{key.front()} : Value::strings(key));
  if (!time.empty()) {
    all.set("time", time_of_day.empty() ? Value{time} : Value::list({time, time_of_day}));
  }
  if (time_unit) all.set("time_unit", time_unit_name(*time_unit));
  for (const Setting& setting : kSettings) {
    std::visit(
        [&](auto member) {
          if (this->*member != defaults.*member) all.set(setting.name, write(this->*member));
        },
        setting.member);
  }
  return all;
}

std::vector<std::string> Job::reads() const { return detail::Plan{*this}.read_names(); }

void Job::check() const {
  if (stages.empty()) throw UsageError("a job needs at least one stage");
  if (std::ranges::count(key, "") > 0) throw UsageError("a key column has no name");
  if (!time_of_day.empty() && (time.empty() || time == time_of_day)) {
    throw UsageError("a time of day needs another column with the date");
  }
  if (time_unit) parse_time_unit(time_unit_name(*time_unit));
  for (const Setting& setting : kSettings) check_setting(*this, setting);
  (void)detail::Calendar{*this};
  for (const std::string& column : columns) {
    if (std::ranges::count(columns, column) > 1) {
      throw UsageError("columns: " + quote(column) + " is there twice");
    }
  }
  std::set<std::string> names;
  std::set<std::string> added;
  for (const Stage& stage : stages) {
    try {
      check_stage(stage, !time.empty());
      if (!names.insert(stage.name).second) throw UsageError("an earlier stage has that name");
      for (const OutputColumn& column : stage.outputs()) {
        if (!added.insert(column.name).second) {
          throw UsageError("an earlier stage also adds the column " + quote(column.name));
        }
      }
    } catch (const UsageError& error) {
      throw UsageError(fmt::format("stage {}: {}", quote(stage.name), error.what()));
    }
  }
}

std::vector<OutputColumn> Job::outputs() const {
  std::vector<OutputColumn> added;
  for (const Stage& stage : stages) std::ranges::move(stage.outputs(), std::back_inserter(added));
  return added;
}

Duration parse_time_unit(std::string_view name) {
  if (name != "s" && name != "ms" && name != "us" && name != "ns") {
    throw UsageError("time_unit must be s, ms, us or ns, not " + quote(name));
  }
  return Extent{"1" + std::string{name}}.duration();
}

std::string detail::time_unit_name(Duration unit) { return format_duration(unit).substr(1); }

}  // namespace stillwell
