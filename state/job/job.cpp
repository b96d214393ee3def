#include "stillwell/state/job.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "state/job/plan.hpp"
#include "state/job/settings.hpp"
#include "state/job/time_parser.hpp"
#include "state/kinds/window_states.hpp"
#include "stillwell/core/text.hpp"
#include "stillwell/state/map.hpp"

namespace stillwell {
namespace {

void check_stage(const Stage& stage, bool has_time) {
  if (stage.name.empty() || stage.name.starts_with('_')) {
    throw UsageError("a name must not be empty, or start with _ as the store's own tables do");
  }
  if (std::ranges::count(stage.inputs, "") > 0) throw UsageError("an input has no name");
  const detail::Signature& signature = stage.op.signature();
  if (signature.has_timers && !signature.needs_time && !has_time) {
    throw UsageError("it has timers, so the job needs a time column");
  }
  for (const std::string& column : stage.by.value_or(std::vector<std::string>{})) {
    if (column.empty()) throw UsageError("by: a column has no name");
    if (stage.by && std::ranges::count(*stage.by, column) > 1) {
      throw UsageError("by: " + detail::quote(column) + " is there twice");
    }
  }
  if (!stage.when.empty() && signature.emit_mode == detail::EmitMode::LookAhead &&
      (signature.fills_missing || signature.steps_on_missing)) {
    throw UsageError(
        "it both looks ahead and fills missing rows, so rows cannot skip it. Make two stages");
  }
  if (signature.needs_time && !has_time) {
    throw UsageError(signature.name() + " measures durations, so the job needs a time column");
  }
  signature.check_call(stage.bound_inputs().size(), !stage.target.empty(), has_time);
}

void check_chosen(const std::vector<std::string>& columns) {
  for (const std::string& column : columns) {
    if (std::ranges::count(columns, column) > 1) {
      throw UsageError("columns: " + detail::quote(column) + " is there twice");
    }
  }
}

/// A window's rows also have its `by` columns that earlier stages add.
std::span<const OutputColumn> carried_by(const Stage& stage) {
  if (stage.op.signature().emit_mode != detail::EmitMode::Window) return {};
  return detail::window_of(stage.op).carried;
}

/// Throws `UsageError` if the names of the inputs show that they are in the wrong order.
std::vector<std::string> given_or_usual_inputs(const Stage& stage) {
  std::vector<std::string> inputs = stage.inputs;
  const detail::OperatorInfo* const info = stage.op.signature().first_declared();
  if (info == nullptr) return inputs;
  if (inputs.empty()) {
    for (const std::vector<std::string>& names : info->inputs) inputs.push_back(names.front());
  }
  const std::vector<std::string> matched = info->match_inputs(inputs);
  if (!std::equal(matched.begin(), matched.end(), inputs.begin())) {
    info->refuse("by their names, the inputs must start in the order " +
                 Value::strings(matched).json());
  }
  return inputs;
}

}  // namespace

std::vector<detail::NamedInput> Stage::bound_inputs() const {
  const std::vector<detail::NamedInput>& named = op.signature().named_inputs;
  const auto is_given = [&](const detail::NamedInput& input) {
    return inputs.empty() || std::ranges::count(inputs, input.name) > 0;
  };
  if (std::ranges::none_of(named, is_given)) {
    std::vector<detail::NamedInput> bound;
    bound.reserve(inputs.size());
    const auto identifiers =
        std::span{op.signature().parameter_inputs}.last(op.signature().identifier_inputs);
    for (const std::string& input : given_or_usual_inputs(*this)) {
      if (std::ranges::count(identifiers, input) == 0) bound.push_back({input});
    }
    for (const std::string& input : op.signature().parameter_inputs) bound.push_back({input});
    return bound;
  }
  if (const auto absent = std::ranges::find_if_not(named, is_given); absent != named.end()) {
    throw UsageError(absent->locate(detail::unknown_name("input", absent->name, inputs)));
  }
  return named;
}

std::vector<OutputColumn> Stage::outputs() const {
  std::vector<OutputColumn> columns = op.signature().outputs;
  const bool is_bare = columns.size() == 1 && op.signature().emit_mode != detail::EmitMode::Lookup;
  for (OutputColumn& column : columns) column.name = is_bare ? name : name + "_" + column.name;
  const std::span<const OutputColumn> carried = carried_by(*this);
  columns.insert(columns.begin(), carried.begin(), carried.end());
  return columns;
}

detail::Signature detail::map_signature(Value schema, std::vector<OutputColumn> outputs,
                                        bool has_timers) {
  Value types = Value::object({});
  for (const OutputColumn& output : outputs) types.set(output.name, type_name(output.type));
  return {.description = Value::object({{"op", "stateful_map"}, {"output", types}}),
          .schema = std::move(schema),
          .state_version = 1,
          .input = detail::InputKind::Numbers,
          .arity = {0, std::numeric_limits<std::size_t>::max()},
          .outputs = std::move(outputs),
          .emit_mode = detail::EmitMode::Map,
          .has_timers = has_timers};
}

void Job::check() const {
  if (stages.empty()) throw UsageError("a job needs at least one stage");
  if (std::ranges::count(key, "") > 0) throw UsageError("a key column has no name");
  if (!time_of_day.empty() && (time.empty() || time == time_of_day)) {
    throw UsageError("a time of day needs another column with the date");
  }
  if (time_unit) detail::parse_time_unit(detail::time_unit_name(*time_unit));
  detail::check_settings(*this);
  (void)detail::TimeParser{time_format, timezone, ambiguous_time};
  check_chosen(columns);
  for (const Destination& destination : destinations) check_chosen(destination.columns);
  std::set<std::string> names;
  std::set<std::string> added;
  for (const Stage& stage : stages) {
    try {
      check_stage(stage, !time.empty());
      if (!names.insert(stage.name).second) throw UsageError("an earlier stage has that name");
      const std::vector<OutputColumn> own = stage.outputs();
      for (const OutputColumn& column : std::span{own}.subspan(carried_by(stage).size())) {
        if (!added.insert(column.name).second) {
          throw UsageError("an earlier stage also adds the column " + detail::quote(column.name));
        }
      }
    } catch (const UsageError& error) {
      throw UsageError(fmt::format("stage {}: {}", detail::quote(stage.name), error.what()));
    }
  }
}

std::vector<OutputColumn> Job::outputs() const { return detail::Plan{*this}.outputs; }

}  // namespace stillwell
