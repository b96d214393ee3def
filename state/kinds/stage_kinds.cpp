#include "state/kinds/stage_kinds.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "state/kinds/lookup_rows.hpp"
#include "stillwell/core/text.hpp"
#include "stillwell/state/window.hpp"

namespace stillwell::detail {
namespace {

void check_parameters(const Value& description, const std::vector<std::string>& known) {
  for (const Member& member : description.as_object()) {
    if (member.name == "op" || std::ranges::count(known, member.name) > 0) continue;
    throw UsageError(description["op"].as_string() + ": " +
                     unknown_name("parameter", member.name, known));
  }
}

std::string text_parameter(const Value& description, const char* name, const char* example) {
  const Value& value = description[name];
  if (value.is_null()) return {};
  if (value.is<std::string>() && !value.as_string().empty()) return value.as_string();
  throw UsageError(fmt::format("{}: {} must be {}, not {}", description["op"].as_string(), name,
                               example, value.json()));
}

constexpr const char* kADuration = "a duration such as 30s or 10m";

std::optional<Duration> duration_parameter(const Value& description, const char* name) {
  const std::string text = text_parameter(description, name, kADuration);
  const std::optional<Duration> span = parse_duration(text);
  if (span || text.empty()) return span;
  throw UsageError(fmt::format("{}: {} must be {}, not {}", description["op"].as_string(), name,
                               kADuration, quote(text)));
}

AnyOperator read_window(const Value& description, const Catalogue& catalogue) {
  check_parameters(description, {"every", "size", "gap", "during", "aggregate"});
  Window definition{text_parameter(description, "every", kADuration),
                    text_parameter(description, "size", kADuration),
                    duration_parameter(description, "gap"),
                    text_parameter(description, "during", "a flag column or a condition")};
  const Value& aggregates = description["aggregate"];
  if (!aggregates.is_null() && !aggregates.is<Value::Object>()) {
    throw UsageError(R"-(window: aggregate must be a table, as in { high = "max(price)" })-");
  }
  for (auto [name, settings] : aggregates.is_null() ? Value::Object{} : aggregates.as_object()) {
    settings.set("name", name);
    definition.aggregate.push_back(make_stage(settings, catalogue));
  }
  return window(std::move(definition));
}

Cell cell_in(const Value& value) {
  return std::visit(
      []<class T>(const T& content) -> Cell {
        if constexpr (std::is_same_v<T, std::string>) {
          return std::string_view{content};
        } else if constexpr (std::is_same_v<T, Value::List> || std::is_same_v<T, Value::Object>) {
          throw UsageError("lookup: a cell must be a number, a flag, a time or a text");
        } else {
          return content;
        }
      },
      value.variant());
}

Value value_in(const Cell& cell) {
  return std::visit(
      []<class T>(const T& content) -> Value {
        if constexpr (std::is_same_v<T, std::monostate>) {
          return {};
        } else if constexpr (std::is_same_v<T, Literal>) {
          const Cell typed = with_type(content.text);
          return text_in(typed) != nullptr ? Value{content.text} : value_in(typed);
        } else {
          return content;
        }
      },
      cell);
}

AnyOperator read_lookup(const Value& description) {
  check_parameters(description, {"table"});
  const Value& given = description["table"];
  const auto is_column = [](const Member& column) { return column.value.is<Value::List>(); };
  if (!given.is<Value::Object>() || !std::ranges::all_of(given.as_object(), is_column)) {
    throw UsageError("lookup: table must be a file, or have a list of cells for each column");
  }
  Table table;
  for (const auto& [name, cells] : given.as_object()) {
    table.names.push_back(name);
    OwnedColumn& column = table.columns.emplace_back();
    for (const Value& cell : cells.as_list()) column.add(cell_in(cell));
  }
  return lookup(std::move(table));
}

Value lookup_source(const LookupDefinition& definition) {
  if (!definition.path.empty()) return definition.path;
  Value columns = Value::object({});
  for (std::size_t i = 0; i < definition.table->names.size(); ++i) {
    const Column column = definition.table->columns[i].view();
    Value::List cells;
    for (std::size_t row = 0; row < column.size(); ++row) {
      cells.push_back(value_in(column.cell(row)));
    }
    columns.set(definition.table->names[i], std::move(cells));
  }
  return columns;
}

/// The catalogue would suggest only its own operators.
void check_spelling(const Value& op, const Catalogue& catalogue) {
  if (!op.is<std::string>()) return;
  std::vector<std::string> names{"chain", "window", "silence", "lookup"};
  for (const Catalogue::Entry& entry : catalogue.entries()) names.push_back(entry.info->name);
  if (std::ranges::count(names, op.as_string()) > 0) return;
  throw UsageError(unknown_name("operator", op.as_string(), names));
}

}  // namespace

AnyOperator make_operator(const Value& description, const Catalogue& catalogue,
                          std::size_t inputs) {
  const Value& op = description["op"];
  if (op == Value{"window"}) return read_window(description, catalogue);
  if (op == Value{"lookup"}) return read_lookup(description);
  if (op != Value{"silence"}) {
    check_spelling(op, catalogue);
    return catalogue.make(description, inputs);
  }
  check_parameters(description, {"after"});
  const std::optional<Duration> after = duration_parameter(description, "after");
  if (!after) throw UsageError(std::string{"silence: give after, "} + kADuration);
  return silence(*after);
}

Stage make_stage(const Value& settings, const Catalogue& catalogue) {
  if (!settings["name"].is<std::string>()) throw UsageError("a stage needs a name, as a text");
  const std::string& name = settings["name"].as_string();
  std::string reading;
  const auto member = [&](const char* member_name) -> const Value& {
    reading = std::string{member_name} + ": ";
    return settings[member_name];
  };
  const auto text = [](const Value& value) { return value.is_null() ? "" : value.as_string(); };
  try {
    std::vector<std::string> inputs = member("input").as_strings();
    reading.clear();
    const AnyOperator op = make_operator(
        settings.without({"name", "input", "target", "by", "when"}), catalogue, inputs.size());
    if (inputs.empty() && op.signature().needs_inputs()) {
      throw UsageError("input: expected a column's name, found none");
    }
    Stage stage{name, op, std::move(inputs), text(member("target"))};
    if (const Value& by = member("by"); !by.is_null()) stage.by = by.as_strings();
    stage.when = text(member("when"));
    return stage;
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("stage {}: {}{}", quote(name), reading, error.what()));
  }
}

Value stage_settings(const Stage& stage) {
  Value settings = stage.op.signature().description;
  if (stage.op.signature().emit_mode == EmitMode::Lookup) {
    settings.set("table", lookup_source(lookup_of(stage.op)));
  }
  if (!stage.inputs.empty()) settings.set("input", Value::strings(stage.inputs));
  if (!stage.target.empty()) settings.set("target", stage.target);
  if (stage.by) settings.set("by", Value::strings(*stage.by));
  if (!stage.when.empty()) settings.set("when", stage.when);
  return settings;
}

}  // namespace stillwell::detail
