#include <fmt/format.h>

#include "commands.hpp"
#include "stillwell/core/text.hpp"
#include "stillwell/state/reader.hpp"

namespace stillwell::cli {
namespace {

StateReader open_reader(const std::string& store) {
  return StateReader{open_snapshot(store), &builtin_catalogue()};
}

std::string count_of(const Value& count, std::string_view noun) {
  return counted(static_cast<std::uint64_t>(count.as_integer()), noun);
}

std::string describe_position(const std::string& name, const Value& position) {
  if (name.starts_with("offset:") || !position.is<Value::Object>() || position["path"].is_null()) {
    return position.json();
  }
  std::string text = position["path"].json() + ", after " + count_of(position["offset"], "byte");
  if (!position["rows"].is_null()) text += " and " + count_of(position["rows"], "row");
  if (position["finished"] == Value{false}) text += ", unfinished";
  return text;
}

}  // namespace

void state_info(const std::string& store, bool json) {
  const Value info = open_reader(store).info();
  if (json) {
    fmt::print("{}\n", info.json(true));
    return;
  }
  fmt::print("commit {}: {}, {}, in {}\nkey   {}\n", info["commit"].as_integer(),
             count_of(info["rows"], "row"), count_of(info["keys"], "key"),
             count_of(info["shards"], "shard"), info["key"].json());
  for (const char* name : {"time", "max_delay", "max_ahead", "reject_duplicates", "ttl", "clock"}) {
    if (!info[name].is_null()) fmt::print("{}  {}\n", name, info[name].json());
  }
  for (const char* name : {"held", "timers", "pending"}) {
    if (info[name] != Value{0}) fmt::print("{}  {}\n", name, info[name].json());
  }
  for (const auto& [name, stage] : info["stages"].as_object()) {
    fmt::print("\nstage {}\n  operator  {}\n  input     {}\n", quote(name),
               stage["operator"].json(), stage["input"].json());
    if (!stage["target"].is_null()) fmt::print("  target    {}\n", stage["target"].json());
    fmt::print("  state     {}\n", stage["schema"].json());
  }
  if (!info["positions"].as_object().empty()) fmt::print("\npositions\n");
  for (const auto& [name, position] : info["positions"].as_object()) {
    fmt::print("  {}  {}\n", name, describe_position(name, position));
  }
}

void state_get(const std::string& store, const std::vector<std::string>& key,
               const std::optional<std::string>& stage) {
  const Value states = open_reader(store).get(key);
  if (states.is_null()) {
    throw UsageError(fmt::format("store {} has no key {}", store, Value::strings(key).json()));
  }
  if (stage && states[*stage].is_null()) {
    std::vector<std::string> names;
    for (const Member& member : states.as_object()) names.push_back(member.name);
    throw UsageError(unknown_name("stage", *stage, names));
  }
  fmt::print("{}\n", (stage ? states[*stage] : states).json(true));
}

}  // namespace stillwell::cli
