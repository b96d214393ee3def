// Writes a job as TOML.

#include <cmath>

#include <fmt/format.h>

#include "io/config/run_settings.hpp"
#include "io/config/variables.hpp"
#include "state/kinds/stage_kinds.hpp"
#include "stillwell/core/text.hpp"
#include "stillwell/io/job_file.hpp"

namespace stillwell {
namespace {

std::string toml_key(const std::string& name) {
  constexpr std::string_view kBare =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";
  const bool is_bare = !name.empty() && name.find_first_not_of(kBare) == std::string::npos;
  return is_bare ? name : Value{name}.json();
}

/// JSON's strings, finite numbers and flags are valid TOML. TOML has no null, so a null member is
/// left out, and a null item of a list is `nan`.
std::string toml_value(const Value& value) {
  std::string items;
  const auto add = [&](const std::string& item) { items += (items.empty() ? "" : ", ") + item; };
  if (value.is<Value::List>()) {
    for (const Value& item : value.as_list()) add(toml_value(item));
    return '[' + items + ']';
  }
  if (value.is<Value::Object>()) {
    for (const auto& [name, member] : value.as_object()) {
      if (!member.is_null()) add(toml_key(name) + " = " + toml_value(member));
    }
    return "{ " + items + " }";
  }
  if (value.is<double>() && std::isinf(value.as_number())) {
    return value.as_number() > 0 ? "inf" : "-inf";
  }
  const std::string json = value.json();
  return json == "null" ? "nan" : json;
}

void write_toml_table(std::string& out, std::string_view header, const Value& members) {
  if (!header.empty()) out += fmt::format("{}{}\n", out.empty() ? "" : "\n", header);
  for (const auto& [name, value] : members.as_object()) {
    if (!value.is_null()) out += fmt::format("{} = {}\n", toml_key(name), toml_value(value));
  }
}

void write_toml_stage(std::string& out, const Stage& stage) {
  if (stage.op.signature().emit_mode == detail::EmitMode::Map) {
    throw UsageError(fmt::format("stage {} is a stateful map, whose code no job file can hold",
                                 detail::quote(stage.name)));
  }
  const Value settings = detail::stage_settings(stage);
  Value head = Value::object({{"name", stage.name}});
  if (stage.inputs.size() == 1) head.set("input", stage.inputs.front());
  if (stage.inputs.size() > 1) head.set("input", Value::strings(stage.inputs));
  if (!stage.target.empty()) head.set("target", stage.target);
  const Value rest = settings.without({"input", "target", "steps"});
  std::vector<Member> sections;
  for (const auto& [name, value] : rest.as_object()) {
    if ((name == "aggregate" || name == "table") && value.is<Value::Object>()) {
      sections.push_back({fmt::format("[stage.{}]", name), value});
    } else {
      head.set(name, value);
    }
  }
  write_toml_table(out, "[[stage]]", head);
  for (const auto& [header, members] : sections) write_toml_table(out, header, members);
  if (settings["steps"].is_null()) return;
  for (const Value& step : settings["steps"].as_list()) {
    write_toml_table(out, "[[stage.steps]]", step);
  }
}

void write_toml_output(std::string& out, const Destination& destination) {
  Value members = Value::object({{"to", detail::with_variables(destination.to)}});
  if (!destination.format.empty()) members.set("format", destination.format);
  if (!destination.where.empty()) members.set("where", destination.where);
  if (!destination.columns.empty()) members.set("columns", Value::strings(destination.columns));
  write_toml_table(out, "[[output]]", members);
}

}  // namespace

std::string format_job(const Job& job, const RunSettings& run) {
  Value given = Value::object({});
  for (const detail::RunSetting& setting : detail::run_settings()) {
    const Value value = setting.get(run);
    given.set(setting.name,
              setting.expands() ? detail::map_texts(value, detail::with_variables) : value);
  }
  std::string out;
  write_toml_table(out, "", given);
  write_toml_table(out, "", job.settings());
  for (const Stage& stage : job.stages) write_toml_stage(out, stage);
  for (const Destination& destination : job.destinations) write_toml_output(out, destination);
  return out;
}

}  // namespace stillwell
