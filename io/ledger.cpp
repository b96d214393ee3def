#include "io/ledger.hpp"

#include <limits>
#include <map>
#include <utility>

#include "io/move_input.hpp"

namespace stillwell::detail {
namespace {

constexpr std::string_view kPrefix = "input:";

std::map<std::uint64_t, const Value*> by_serial(const Positions& positions) {
  std::map<std::uint64_t, const Value*> found;
  for (const auto& [name, position] : positions.all()) {
    if (name.starts_with(kPrefix)) found[std::stoull(name.substr(kPrefix.size()))] = &position;
  }
  return found;
}

std::string name_of(std::uint64_t serial) { return std::string{kPrefix} + std::to_string(serial); }

Prefix decode_prefix(const Value& value) {
  if (value.is_null()) return {};
  return {committed_length(value), value["fingerprint"].as_string()};
}

Value encode_prefix(const Prefix& prefix) {
  return Value::object({{"offset", prefix.length}, {"fingerprint", prefix.fingerprint}});
}

InputPosition decode(const Value& value) {
  const auto text = [&](const char* name) {
    return value[name].is_null() ? "" : value[name].as_string();
  };
  const Value& modified = value["modified"];
  return {.path = value["path"].as_string(),
          .identity = value["identity"].as_string(),
          .taken = decode_prefix(value),
          .lead = decode_prefix(value["lead"]),
          .text = decode_prefix(value["text"]),
          .line = value["line"].as_integer(),
          .rows = value["rows"].as_integer(),
          .format = value["format"].as_string(),
          .columns = value["columns"].as_strings(),
          .style = value["style"],
          .input = text("input"),
          .rotated_from = text("rotated_from"),
          .modified =
              modified.is_null() ? std::numeric_limits<std::int64_t>::max() : modified.as_integer(),
          .tail = value["tail"] == Value{true},
          .replaced = value["replaced"] == Value{true},
          .imported = value["imported"] == Value{true}};
}

Value encode(const InputPosition& position) {
  Value value = Value::object({{"path", position.path},
                               {"offset", position.taken.length},
                               {"identity", position.identity},
                               {"fingerprint", position.taken.fingerprint},
                               {"line", position.line},
                               {"rows", position.rows},
                               {"format", position.format},
                               {"columns", Value::strings(position.columns)},
                               {"lead", encode_prefix(position.lead)},
                               {"modified", position.modified}});
  if (position.text.length > 0) value.set("text", encode_prefix(position.text));
  if (!position.style.is_null()) value.set("style", position.style);
  if (!position.input.empty()) value.set("input", position.input);
  if (!position.rotated_from.empty()) value.set("rotated_from", position.rotated_from);
  if (position.tail) value.set("tail", true);
  if (position.replaced) value.set("replaced", true);
  if (position.imported) value.set("imported", true);
  return value;
}

}  // namespace

Value moved_input(const Value& stored) { return encode(moved(decode(stored), stored)); }

Ledger::Ledger(const Positions& positions) {
  for (const auto& [serial, value] : by_serial(positions)) {
    const InputPosition position = moved(decode(*value), *value);
    files_.push_back(
        {.name = name_of(serial), .position = position, .seen = position.taken.length});
  }
}

void Ledger::update(Known& known, InputPosition position) {
  if (known.position == position) return;
  if (!position.replaced && (known.position.replaced || known.position.path != position.path)) {
    for (Known& other : files_) {
      if (other.position.replaced || other.position.path != position.path) continue;
      other.position.replaced = other.displaced = true;
    }
  }
  known.position = std::move(position);
  known.changed = true;
}

void Ledger::mark(Positions& positions) {
  std::uint64_t serial = 0;
  for (Known& known : files_) {
    if (std::exchange(known.displaced, false) && !known.changed) {
      // Another input may be reading it under its new name, and be further on than this ledger.
      Value latest = positions.all().at(known.name);
      if (latest["path"].as_string() == known.position.path) latest.set("replaced", true);
      positions.set(known.name, std::move(latest));
    }
    if (!std::exchange(known.changed, false)) continue;
    if (known.name.empty()) {
      if (serial == 0) {
        const auto used = by_serial(positions);
        serial = used.empty() ? 0 : used.rbegin()->first;
      }
      known.name = name_of(++serial);
    }
    positions.set(known.name, encode(known.position));
  }
}

}  // namespace stillwell::detail
