#include "state/format/layout.hpp"

#include <fmt/format.h>

#include "core/data/checksum.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail {

std::uint32_t shard_of(std::string_view key, std::uint32_t shards) {
  return static_cast<std::uint32_t>(hash_bytes(key) % shards);
}

std::string encode_key(std::span<const std::string> columns, std::span<const std::string> parts) {
  if (parts.size() != columns.size()) {
    throw UsageError(fmt::format("the job's key is {}, so expected {}, found {}",
                                 Value::strings(columns).json(), counted(columns.size(), "value"),
                                 parts.size()));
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

std::optional<std::string> read_entry(const Snapshot& snapshot, const EntryKey& wanted) {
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
