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
  for (const std::string& part : parts) append_key_part(key, part);
  return std::string{key.view()};
}

Value describe_job(const Job& job) {
  const auto unless_empty = [](const std::string& name) {
    return name.empty() ? Value{} : Value{name};
  };
  Value stages;
  std::uint32_t table = kFirstStageTable;
  for (const Stage& stage : job.stages) {
    const Signature& signature = stage.op.signature();
    stages.set(stage.name, Value::object({{"operator", signature.description},
                                          {"input", Value::strings(stage.inputs)},
                                          {"target", unless_empty(stage.target)},
                                          {"table", table++},
                                          {"state_version", signature.state_version},
                                          {"schema", signature.schema}}));
  }
  return Value::object({{"key", Value::strings(job.key)},
                        {"time", unless_empty(job.time)},
                        {"shards", kShards},
                        {"stages", stages}});
}

Value read_meta(const Snapshot& snapshot, std::string_view entry) {
  Value value;
  snapshot.get(kMetaBucket, {&entry, 1},
               [&](std::string_view, std::string_view bytes) { value = decode_value(bytes); });
  return value;
}

Positions::Map read_positions(const Snapshot& snapshot) {
  Positions::Map positions;
  snapshot.scan(kPositionsBucket, [&](std::string_view name, std::string_view bytes) {
    positions.emplace(name, decode_value(bytes));
  });
  return positions;
}

}  // namespace stillwell::detail
