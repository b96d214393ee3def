#include "state/layout.hpp"

#include <fmt/format.h>

#include "state/field.hpp"
#include "stillwell/core/checksum.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail {
namespace {

/// The type of each derived value, by what a new state shows.
Value describe_derived(const AnyOperator& op) {
  Value types = Value::object({});
  if (op.signature().pace == Pace::Map) return types;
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
  return Value::object({{"operator", signature.description},
                        {"input", inputs},
                        {"target", stage.target.empty() ? Value{} : Value{stage.target}},
                        {"outputs", outputs},
                        {"timed", signature.needs_time},
                        {"looks_ahead", signature.pace == Pace::LookAhead},
                        {"table", table},
                        {"state_version", signature.state_version},
                        {"schema", signature.schema},
                        {"derived", describe_derived(stage.op)}});
}

}  // namespace

std::uint32_t shard_of(std::string_view key, std::uint32_t shards) {
  return static_cast<std::uint32_t>(hash_bytes(key) % shards);
}

std::string encode_key(std::span<const std::string> columns, std::span<const std::string> parts) {
  if (parts.size() != columns.size()) {
    throw UsageError(fmt::format("the job's key is {}, so expected {} value{}, found {}",
                                 Value::strings(columns).json(), columns.size(),
                                 columns.size() == 1 ? "" : "s", parts.size()));
  }
  if (parts.size() == 1) return parts.front();
  Buffer key;
  for (const std::string& part : parts) append_text_with_length(key, part);
  return std::string{key.view()};
}

std::vector<std::string> decode_key(std::size_t columns, std::string_view key) {
  if (columns == 1) return {std::string{key}};
  std::vector<std::string> parts;
  for (ByteReader in{key}; !in.done();) parts.emplace_back(in.take_text());
  return parts;
}

std::string describe_key(std::size_t columns, std::string_view key) {
  std::vector<std::string> parts = decode_key(columns, key);
  for (std::string& part : parts) part = quote(part);
  return parts.empty() ? "the only key" : fmt::format("key {}", fmt::join(parts, ", "));
}

Value describe_job(const Job& job, std::span<const std::uint32_t> tables) {
  Value stages;
  for (std::size_t i = 0; i < job.stages.size(); ++i) {
    stages.set(job.stages[i].name, describe_stage(job.stages[i], tables[i]));
  }
  Value description = Value::object({{"key", Value::strings(job.key)}, {"time", {}}});
  const Value settings = job.settings();
  for (const char* name : {"time", "timezone", "max_delay", "max_ahead", "reject_duplicates", "ttl",
                           "history", "history_size"}) {
    if (!settings[name].is_null()) description.set(name, settings[name]);
  }
  description.set("shards", kShards);
  description.set("stages", stages);
  return description;
}

std::optional<std::string> read_entry(const Snapshot& snapshot, const Lookup& wanted) {
  std::optional<std::string> found;
  snapshot.get({&wanted, 1}, [&](std::size_t, std::string_view bytes) { found = bytes; });
  return found;
}

Value read_meta(const Snapshot& snapshot, std::string_view entry) {
  const std::optional<std::string> bytes = read_entry(snapshot, {kMetaBucket, entry});
  return bytes ? decode_value(*bytes) : Value{};
}

std::map<std::string, Value> read_values(const Snapshot& snapshot, Bucket bucket) {
  std::map<std::string, Value> values;
  snapshot.scan(bucket, [&](std::string_view name, std::string_view bytes) {
    values.emplace(name, decode_value(bytes));
  });
  return values;
}

Positions::Map read_positions(const Snapshot& snapshot) {
  Positions::Map all = read_values(snapshot, kPositionsBucket);
  snapshot.scan(kUnsentBucket, [&](std::string_view name, std::string_view cells) {
    if (const auto own = all.find(std::string{name}); own != all.end()) {
      own->second.set(kOutboxCells, cells);
    }
  });
  return all;
}

void write_position(const std::string& name, const Value& position, Changes& places,
                    Changes& unsent) {
  if (!name.starts_with(kOutboxPrefix)) {
    places.put(name, encode_value(position));
    return;
  }
  places.put(name, encode_value(position.without({kOutboxCells})));
  const Value& cells = position[kOutboxCells];
  cells.is_null() ? unsent.erase(name) : unsent.put(name, cells.as_string());
}

}  // namespace stillwell::detail
