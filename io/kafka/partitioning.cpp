#include "io/kafka/partitioning.hpp"

#include "state/format/layout.hpp"
#include "state/format/stored_tables.hpp"
#include "state/store/location.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail::kafka {

Value Partitioning::value() const {
  Value value = Value::object({{"count", count}});
  if (!partitioner.empty()) value.set("partitioner", partitioner);
  if (grown_to > 0) value.set("grown_to", grown_to);
  if (is_moving) value.set("moving", true);
  return value;
}

Partitioning Partitioning::from(const Value& value) {
  const auto number = [&](const char* name) {
    return static_cast<std::int32_t>(value[name].is_null() ? 0 : value[name].as_integer());
  };
  return {number("count"), value["partitioner"].is_null() ? "" : value["partitioner"].as_string(),
          number("grown_to"), value["moving"] == Value{true}};
}

std::int32_t partition_of(std::string_view partitioner, std::string_view key, std::int32_t count) {
  const auto by = [&](auto* function) {
    return function(nullptr, key.data(), key.size(), count, nullptr, nullptr);
  };
  if (partitioner == "murmur2") return by(rd_kafka_msg_partitioner_murmur2);
  if (partitioner == "crc32") return by(rd_kafka_msg_partitioner_consistent);
  if (partitioner == "fnv1a") return by(rd_kafka_msg_partitioner_fnv1a);
  throw UsageError("the partitioner must be murmur2, crc32 or fnv1a, not " + quote(partitioner));
}

std::vector<std::unique_ptr<Snapshot>> open_partitions(const std::string& store) {
  std::vector<std::unique_ptr<Snapshot>> all;
  for (const auto& [number, location] : partitions_of(store)) {
    all.resize(static_cast<std::size_t>(number));
    all.push_back(open_snapshot(location));
  }
  return all;
}

std::vector<std::string> fitting_partitioners(
    const std::vector<std::unique_ptr<Snapshot>>& partitions, std::int32_t count) {
  constexpr std::size_t kSample = 1000;
  std::vector<std::string> fitting{"murmur2", "crc32", "fnv1a"};
  for (std::int32_t number = 0; number < std::ssize(partitions); ++number) {
    const Snapshot* const stored = partitions[static_cast<std::size_t>(number)].get();
    if (stored == nullptr || stored->commit() == 0) continue;
    for (const StoredTable& part : stored_tables(read_job_entry(*stored))) {
      if (part.kind != StoredTable::Kind::State || part.is_lookup) continue;
      for (const std::string& key : stored->keys({.table = part.table, .limit = kSample})) {
        std::erase_if(fitting,
                      [&](const auto& name) { return partition_of(name, key, count) != number; });
      }
    }
  }
  return fitting;
}

}  // namespace stillwell::detail::kafka
