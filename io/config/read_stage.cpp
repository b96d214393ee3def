// Builds a stage from its job-file form, in which aggregates may be texts and tables may be files.

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "io/config/stage_text.hpp"
#include "io/config/table_file.hpp"
#include "state/kinds/stage_kinds.hpp"
#include "stillwell/core/text.hpp"
#include "stillwell/io/job_file.hpp"
#include "stillwell/state/lookup.hpp"

namespace stillwell {
namespace detail {
namespace {

void check_chain_steps(const Value& steps) {
  if (!steps.is<Value::List>()) return;
  for (const Value& step : steps.as_list()) {
    if (!step.is<Value::Object>() || !is_whole_stage(step["op"])) continue;
    throw UsageError(step["op"].as_string() + " is a stage of its own, and cannot be chained");
  }
}

Value parse_aggregates(const Value& aggregates, const Catalogue& catalogue) {
  if (!aggregates.is<Value::Object>()) {
    throw UsageError(R"text(aggregate must be a table, such as { high = "max(price)" })text");
  }
  Value parsed = Value::object({});
  for (const auto& [name, given] : aggregates.as_object()) {
    const bool is_text = given.is<std::string>();
    if (!is_text && !given.is<Value::Object>()) {
      throw UsageError(
          fmt::format("aggregate {} must be a text such as max(price), or a table", quote(name)));
    }
    parsed.set(name, is_text ? parse_aggregate_text(given.as_string(), catalogue) : given);
  }
  return parsed;
}

void check_lookup_members(const Value& settings) {
  const std::vector<std::string> known{"name", "op", "table", "by", "when"};
  for (const auto& [name, given] : settings.as_object()) {
    if (given.is_null() || given == Value::list({}) || std::ranges::count(known, name) > 0)
      continue;
    if (name == "input") {
      throw UsageError("a lookup has no input. It goes by the job's key, or by the columns in by");
    }
    const bool means_table = name == "path" || name == "file" || name == "source";
    throw UsageError("lookup: " + (means_table
                                       ? fmt::format("unknown parameter {}; did you mean {}?",
                                                     quote(name), quote("table"))
                                       : unknown_name("parameter", name, known)));
  }
  if (settings["table"].is_null()) {
    throw UsageError(R"(a lookup needs a table, such as table = "limits.csv")");
  }
}

/// TOML has no null, so an inline table has `nan` for a missing cell of any type.
Value with_null_cells(const Value& table) {
  Value converted = Value::object({});
  for (const auto& [name, column] : table.as_object()) {
    Value::List cells = column.as_list();
    for (Value& cell : cells) {
      if (cell.is<double>() && std::isnan(cell.as_number())) cell = Value{};
    }
    converted.set(name, std::move(cells));
  }
  return converted;
}

Stage file_lookup_stage(const Value& settings, const std::string& folder) {
  const std::string path = resolve_location(settings["table"].as_string(), folder);
  Stage stage{settings["name"].as_string(), stillwell::lookup(read_table_file(path), path)};
  if (!settings["by"].is_null()) stage.by = settings["by"].as_strings();
  if (!settings["when"].is_null()) stage.when = settings["when"].as_string();
  return stage;
}

/// Resolves the paths of documents against `folder`, in a stage, its steps and its aggregates.
Value with_resolved_documents(Value settings, const Catalogue& catalogue,
                              const std::string& folder) {
  if (!settings.is<Value::Object>()) return settings;
  if (settings["steps"].is<Value::List>()) {
    Value::List steps = settings["steps"].as_list();
    for (Value& step : steps) step = with_resolved_documents(step, catalogue, folder);
    settings.set("steps", std::move(steps));
  }
  if (settings["aggregate"].is<Value::Object>()) {
    Value::Object all = settings["aggregate"].as_object();
    for (Member& one : all) one.value = with_resolved_documents(one.value, catalogue, folder);
    settings.set("aggregate", std::move(all));
  }
  for (const Catalogue::Entry& entry : catalogue.entries()) {
    if (settings["op"] != Value{entry.info->name}) continue;
    for (const ParamInfo& param : entry.info->params) {
      const Value& given = settings[param.name];
      if (param.type == ParamType::Document && given.is<std::string>() &&
          Document::is_path(given.as_string())) {
        settings.set(param.name, resolve_location(given.as_string(), folder));
      }
    }
  }
  return settings;
}

}  // namespace

Stage read_stage(const Value& settings, const Catalogue& catalogue, const std::string& folder) {
  if (!settings["name"].is<std::string>()) throw UsageError("a stage needs a name, as a text");
  Value plain = settings;
  try {
    check_chain_steps(settings["steps"]);
    if (settings["op"] == Value{"window"} && !settings["aggregate"].is_null()) {
      plain.set("aggregate", parse_aggregates(settings["aggregate"], catalogue));
    } else if (settings["op"] == Value{"lookup"}) {
      check_lookup_members(settings);
      if (settings["table"].is<std::string>()) return file_lookup_stage(settings, folder);
      plain.set("table", with_null_cells(settings["table"]));
    }
  } catch (const UsageError& error) {
    throw UsageError(
        fmt::format("stage {}: {}", quote(settings["name"].as_string()), error.what()));
  }
  return make_stage(with_resolved_documents(plain, catalogue, folder), catalogue);
}

}  // namespace detail

Stage parse_stage(std::string_view text, const Catalogue& catalogue) {
  return detail::read_stage(detail::parse_stage_text(text, catalogue), catalogue);
}

}  // namespace stillwell
