#include "state/evolve/job_description.hpp"

#include "state/format/field.hpp"
#include "state/job/settings.hpp"
#include "stillwell/state/shards.hpp"

namespace stillwell::detail {
namespace {

/// Infers the type of each derived value from a newly created state.
Value describe_derived(const AnyOperator& op) {
  Value types = Value::object({});
  if (op.signature().emit_mode == EmitMode::Map) return types;
  const std::unique_ptr<StateArray> states = op.make_states();
  states->resize(1);
  const Value shown = states->show(0);
  for (const auto& [name, value] : shown.as_object()) {
    if (op.signature().schema[name].is_null()) types.set(name, schema_like(value));
  }
  return types;
}

Value describe_stage(const Stage& stage, std::uint32_t table) {
  const Signature& signature = stage.op.signature();
  Value::List inputs;
  for (const NamedInput& input : stage.bound_inputs()) inputs.emplace_back(input.name);
  Value outputs = Value::object({});
  for (const OutputColumn& output : stage.outputs()) {
    outputs.set(output.name, type_name(output.type));
  }
  Value described = Value::object({{"operator", signature.description},
                                   {"input", inputs},
                                   {"target", stage.target.empty() ? Value{} : Value{stage.target}},
                                   {"outputs", outputs},
                                   {"timed", signature.needs_time},
                                   {"looks_ahead", signature.emit_mode == EmitMode::LookAhead},
                                   {"table", table},
                                   {"state_version", signature.state_version},
                                   {"schema", signature.schema},
                                   {"derived", describe_derived(stage.op)}});
  if (signature.emit_mode == EmitMode::Row && signature.has_timers) described.set("forgets", true);
  if (stage.by) described.set("by", Value::strings(*stage.by));
  if (!stage.when.empty()) described.set("when", stage.when);
  return described;
}

}  // namespace

Value describe_job(const Job& job, std::span<const std::uint32_t> tables) {
  Value stages;
  for (std::size_t i = 0; i < job.stages.size(); ++i) {
    stages.set(job.stages[i].name, describe_stage(job.stages[i], tables[i]));
  }
  Value description = Value::object({{"key", Value::strings(job.key)}, {"time", {}}});
  for (const Setting& setting : settings()) {
    const Value value = setting.access.get(job);
    if (setting.has(Setting::Stored) && !value.is_null()) description.set(setting.name, value);
  }
  description.set("shards", kShards);
  description.set("stages", stages);
  return description;
}

}  // namespace stillwell::detail
