#include "state/layout.hpp"

#include <fmt/format.h>

#include "stillwell/core/checksum.hpp"

namespace stillwell::detail {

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

Value describe_job(const Job& job) {
  const auto unless_empty = [](const std::string& name) {
    return name.empty() ? Value{} : Value{name};
  };
  Value stages;
  std::size_t index = 0;
  for (const Stage& stage : job.stages) {
    const Signature& signature = stage.op.signature();
    Value::List inputs;
    for (const NamedInput& input : stage.bound_inputs()) inputs.emplace_back(input.name);
    stages.set(stage.name, Value::object({{"operator", signature.description},
                                          {"input", inputs},
                                          {"target", unless_empty(stage.target)},
                                          {"table", table_of(index++)},
                                          {"state_version", signature.state_version},
                                          {"schema", signature.schema}}));
  }
  Value description = Value::object({{"key", Value::strings(job.key)}, {"time", {}}});
  const Value settings = job.settings();
  for (const char* name : {"time", "max_delay", "max_ahead", "reject_duplicates", "ttl"}) {
    if (!settings[name].is_null()) description.set(name, settings[name]);
  }
  description.set("shards", kShards);
  description.set("stages", stages);
  return description;
}

Value read_meta(const Snapshot& snapshot, std::string_view entry) {
  Value value;
  const Lookup wanted{kMetaBucket, entry};
  snapshot.get({&wanted, 1},
               [&](std::size_t, std::string_view bytes) { value = decode_value(bytes); });
  return value;
}

std::map<std::string, Value> read_values(const Snapshot& snapshot, Bucket bucket) {
  std::map<std::string, Value> values;
  snapshot.scan(bucket, [&](std::string_view name, std::string_view bytes) {
    values.emplace(name, decode_value(bytes));
  });
  return values;
}

}  // namespace stillwell::detail
