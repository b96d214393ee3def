// Validates a window's parameters, and describes its outputs and its state.

#include <set>

#include <fmt/format.h>

#include "state/kinds/stage_kinds.hpp"
#include "state/kinds/window_states.hpp"
#include "stillwell/core/expression.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell {
namespace detail {
namespace {

void parse_periods(WindowDefinition& window) {
  constexpr std::int64_t kMostOverlap = 10'000;
  if (window.every.empty()) {
    if (!window.size.empty()) throw UsageError("size needs every, the time between two starts");
    if (!window.gap && window.during.empty()) throw UsageError("give every, gap or during");
    if (window.gap && *window.gap <= Duration{}) throw UsageError("gap must be more than 0");
    if (!window.during.empty()) (void)Expression{window.during};
    return;
  }
  if (window.gap || !window.during.empty()) {
    throw UsageError("every gives windows fixed times, so it cannot go with gap or during");
  }
  const Period step = window.step.emplace(Period::parse("every", window.every));
  window.length = window.size.empty() ? step : Period::parse("size", window.size);
  if (window.length.nominal() < step.nominal()) {
    throw UsageError("size is less than every, so some rows would be in no window");
  }
  if (window.length.nominal() / step.nominal() > kMostOverlap) {
    throw UsageError("size is more than 10,000 times every, and a row updates each of its windows");
  }
}

void check_aggregate(const Stage& stage, std::set<std::string>& taken) try {
  const Signature& signature = stage.op.signature();
  if (stage.name.empty()) throw UsageError("it has no name");
  if (signature.emit_mode == EmitMode::LookAhead) {
    throw UsageError("it waits for later rows, and an aggregate must answer each row at once");
  }
  if (signature.emit_mode != EmitMode::Row) {
    throw UsageError(signature.name() + " is a stage of its own, and cannot be an aggregate");
  }
  if (stage.by) throw UsageError("it has its window's key, so give by to the window");
  signature.check_call(stage.bound_inputs().size(), !stage.target.empty(), true);
  for (const OutputColumn& output : stage.outputs()) {
    if (taken.insert(output.name).second) continue;
    throw UsageError("the window already has an output " + quote(output.name));
  }
} catch (const UsageError& error) {
  throw UsageError(fmt::format("aggregate {}: {}", quote(stage.name), error.what()));
}

Value describe_window(const WindowDefinition& window) {
  Value description = Value::object({{"op", "window"}});
  if (window.step) description.set("every", window.step->text());
  if (window.step && window.length != *window.step) description.set("size", window.length.text());
  if (window.gap) description.set("gap", format_duration(*window.gap));
  if (!window.during.empty()) description.set("during", window.during);
  Value aggregates = Value::object({});
  for (const Stage& stage : window.aggregate) aggregates.set(stage.name, stage_settings(stage));
  description.set("aggregate", aggregates);
  return description;
}

Value window_schema(const WindowDefinition& window) {
  Value states = Value::object({});
  Value results = Value::object({});
  Value latest = Value::object({});
  for (const Stage& stage : window.aggregate) {
    const std::optional<SplitAggregate> split = split_of(stage);
    states.set(stage.name, (split ? split->rest : stage.op).signature().schema);
    if (split) {
      Value fields = Value::object({{"time", "time"}, {"value", "float64"}});
      if (split->lead) fields.set("steps", split->lead->signature().schema);
      latest.set(stage.name, fields);
    }
    for (const OutputColumn& output : stage.outputs()) {
      results.set(output.name, may_be_text(output)
                                   ? Value::object({{"number", "float64"}, {"text", "text"}})
                                   : Value{"float64"});
    }
  }
  const Value pane = Value::object({{"start", "time"},
                                    {"end", "time"},
                                    {"late", "bool"},
                                    {"states", states},
                                    {"results", results}});
  Value schema = Value::object({{"closed_until", "time"}, {"open", Value::list({pane})}});
  if (!latest.as_object().empty()) schema.set("latest", latest);
  return schema;
}

}  // namespace

AnyOperator make_window(WindowDefinition definition) {
  std::vector<OutputColumn> outputs{
      {"start", OutputType::Time}, {"end", OutputType::Time}, {"late", OutputType::Flag}};
  Value::List versions{1};
  try {
    parse_periods(definition);
    std::set<std::string> taken{"start", "end", "late"};
    for (const Stage& stage : definition.aggregate) {
      check_aggregate(stage, taken);
      std::ranges::move(stage.outputs(), std::back_inserter(outputs));
      versions.push_back(stage.op.signature().state_version);
    }
  } catch (const UsageError& error) {
    throw UsageError(std::string{"window: "} + error.what());
  }
  const auto shared = std::make_shared<const WindowDefinition>(std::move(definition));
  const Value schema = window_schema(*shared);
  return {{.description = describe_window(*shared),
           .schema = schema,
           .state_version = versions,
           .input = InputKind::Numbers,
           .arity = {0, 0},
           .needs_time = true,
           .outputs = std::move(outputs),
           .emit_mode = EmitMode::Window,
           .has_timers = true,
           .definition = shared},
          [shared, schema] { return std::make_unique<WindowStates>(*shared, schema); }};
}

}  // namespace detail

AnyOperator window(Window definition) { return detail::make_window({std::move(definition)}); }

}  // namespace stillwell
