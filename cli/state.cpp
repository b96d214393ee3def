#include <fmt/format.h>

#include "commands.hpp"
#include "state/format/escapes.hpp"
#include "state/job/settings.hpp"
#include "state/store/location.hpp"
#include "stillwell/core/text.hpp"
#include "stillwell/io/export.hpp"
#include "stillwell/io/kafka.hpp"
#include "stillwell/state/reader.hpp"

namespace stillwell::detail::cli {
namespace {

StateReader open_reader(const StoreArgument& store) {
  return StateReader{open_snapshot(store.location), store.catalogue};
}

std::string count_of(const Value& count, std::string_view noun) {
  return counted(static_cast<std::uint64_t>(count.as_integer()), noun);
}

std::string describe_position(const std::string& name, const Value& position) {
  if (name.starts_with("offset:") || name.starts_with("lookup:") || !position.is<Value::Object>() ||
      position["path"].is_null()) {
    return position.json();
  }
  std::string text = position["path"].json() + ", after " + count_of(position["offset"], "byte");
  if (!position["rows"].is_null()) text += " and " + count_of(position["rows"], "row");
  if (position["finished"] == Value{false}) text += ", unfinished";
  return text;
}

void report(std::string_view verb, const Transfer& done, bool quiet) {
  if (!quiet) {
    fmt::print(stderr, "{} shards {}: {}, {}, {}, {}\n", verb, format_shards(done.shards),
               counted(done.keys, "key"), counted(done.held, "held row"),
               counted(done.timers, "timer"), counted(done.pending, "pending row"));
  }
  for (const std::string& warning : done.warnings) fmt::print(stderr, "warning: {}\n", warning);
}

void check_stage(const StateReader& reader, const std::optional<std::string>& stage) {
  const std::vector<std::string> names = reader.stages();
  if (stage && std::ranges::count(names, *stage) == 0) {
    throw UsageError(unknown_name("stage", *stage, names));
  }
}

[[noreturn]] void refuse_key(const StateReader& reader, const StoreArgument& store,
                             const std::vector<std::string>& key,
                             const std::optional<std::string>& stage) {
  const Value owned = reader.info()["owned"];
  throw UsageError(
      fmt::format("store {} has no key {}{}{}", store_name(store.location),
                  Value::strings(key).json(), stage ? " in stage " + quote(*stage) : "",
                  owned.is_null() ? ""
                                  : fmt::format(". Its shard is {}, and the store has {}",
                                                shard_of(key), owned.as_string())));
}

}  // namespace

void state_export(const StoreArgument& store, const TransferArguments& arguments) {
  ExportOptions options{.overwrite = arguments.overwrite};
  if (arguments.shards) options.shards = parse_shards(*arguments.shards);
  report("exported", export_state(*open_snapshot(store.location), arguments.file, options),
         arguments.quiet);
}

void state_import(const StoreArgument& store, const TransferArguments& arguments) {
  const ImportOptions options{parse_source_positions(arguments.positions), store.catalogue};
  report("imported", import_state(store.location, arguments.file, options), arguments.quiet);
}

void state_info(const StoreArgument& store, bool json) {
  const Value info = json::escape_invalid_utf8(open_reader(store).info());
  if (json) {
    fmt::print("{}\n", info.json(true));
    return;
  }
  fmt::print("commit {}: {}, {}, in {}\nkey   {}\n", info["commit"].as_integer(),
             count_of(info["rows"], "row"), count_of(info["keys"], "key"),
             count_of(info["shards"], "shard"), info["key"].json());
  if (!info["owned"].is_null()) fmt::print("owned  {}\n", info["owned"].as_string());
  const auto show = [&](std::string_view name) {
    if (!info[name].is_null()) fmt::print("{}  {}\n", name, info[name].json());
  };
  show("time");
  for (const Setting& setting : settings()) {
    if (setting.has(Setting::NeedsEvolve)) show(setting.name);
  }
  show("clock");
  for (const char* name : {"held", "timers", "pending"}) {
    if (info[name] != Value{0}) fmt::print("{}  {}\n", name, info[name].json());
  }
  for (const auto& [name, stage] : info["stages"].as_object()) {
    fmt::print("\nstage {}\n  operator  {}\n  input     {}\n", quote(name),
               stage["operator"].json(), stage["input"].json());
    for (const char* setting : {"target", "by", "when"}) {
      if (!stage[setting].is_null()) fmt::print("  {:10}{}\n", setting, stage[setting].json());
    }
    fmt::print("  state     {}\n", stage["schema"].json());
  }
  if (!info["positions"].as_object().empty()) fmt::print("\npositions\n");
  for (const auto& [name, position] : info["positions"].as_object()) {
    fmt::print("  {}  {}\n", name, describe_position(name, position));
  }
}

void state_get(const StoreArgument& store, const std::vector<std::string>& key,
               const std::optional<std::string>& stage) {
  const StateReader reader = open_reader(store);
  check_stage(reader, stage);
  const Value states = reader.get(key);
  const Value& shown = stage ? states[*stage] : states;
  if (shown.is_null()) refuse_key(reader, store, key, stage);
  fmt::print("{}\n", json::escape_invalid_utf8(shown).json(true));
}

void state_history(const StoreArgument& store, const std::vector<std::string>& key,
                   const std::optional<std::string>& stage) {
  const StateReader reader = open_reader(store);
  check_stage(reader, stage);
  const Value history = reader.history(key, stage);
  if (history.as_list().empty()) refuse_key(reader, store, key, stage);
  for (const Value& commit : history.as_list()) {
    fmt::print("{}\n", json::escape_invalid_utf8(commit).json());
  }
}

void state_backup(const StoreArgument& store, const std::string& folder, bool quiet) {
  const StateReader reader = open_reader(store);
  reader.backup(folder);
  if (!quiet) {
    fmt::print(stderr, "commit {} is backed up in {}\n", reader.snapshot().commit(), folder);
  }
}

void state_repartition(const StoreArgument& store, const std::string& partitioner) {
  const std::uint64_t keys = repartition(store.location, partitioner, store.catalogue);
  fmt::print(stderr, "moved {}; the group can be started again\n", counted(keys, "key"));
}

void state_verify(const StoreArgument& store) {
  const Verification found = open_reader(store).verify();
  for (const std::string& problem : found.problems) fmt::print("{}\n", problem);
  if (found.problem_count > 0) {
    throw StoreError(fmt::format("store {} has {}", store_name(store.location),
                                 counted(found.problem_count, "problem")));
  }
  fmt::print("commit {} is valid: {}\n", found.commit, counted(found.keys, "key"));
  for (const std::string& stage : found.schema_only) {
    fmt::print("stage {} was checked by its schema alone, since its operator is user-defined\n",
               quote(stage));
  }
}

}  // namespace stillwell::detail::cli
