#include "io/export/format.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>
#include <simdjson.h>

#include "state/layout.hpp"
#include "stillwell/core/checksum.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::exports {

std::vector<Part> parts_of(const Value& job) {
  using enum Part::Kind;
  if (job["shards"] != Value{kShards}) {
    throw UsageError(fmt::format("expected {} shards, found {}", kShards, job["shards"].json()));
  }
  const Value times =
      Value::object({{"newest", "time"}, {"released", "time"}, {"mark", "time"}, {"seen", "time"}});
  std::vector<Part> parts{{Times, detail::kKeyTimesTable, "times", {}, times}};
  if (!job["max_delay"].is_null()) parts.push_back({Held, detail::kReorderTable, "reorder"});
  if (!job["max_ahead"].is_null()) parts.push_back({Held, detail::kSuspectsTable, "suspects"});

  std::vector<Part> holds;
  std::set<std::uint32_t> tables;
  for (const auto& [name, stage] : job["stages"].as_object()) {
    const auto table = static_cast<std::uint32_t>(stage["table"].as_integer());
    if (!detail::is_stage_table(table) || !tables.insert(table).second) {
      throw UsageError(fmt::format("stage {} cannot have table {}", quote(name), table));
    }
    parts.push_back({State, table, "states", member_name(name), stage["schema"]});
    const bool is_map = stage["operator"]["op"] == Value{"stateful_map"};
    holds.push_back(
        {is_map ? Timers : Held, table + 1, is_map ? "timers" : "held", member_name(name)});
  }
  for (const Part::Kind kind : {Held, Timers}) {
    for (const Part& hold : holds) {
      if (hold.kind == kind) parts.push_back(hold);
    }
  }
  return parts;
}

ShardSet owned_shards(const Snapshot& snapshot) {
  const Value owned = detail::read_meta(snapshot, detail::kOwnedEntry);
  return owned.is_null() ? ShardSet{}.set() : parse_shards(owned.as_string());
}

bool is_sink_position(std::string_view name) {
  return name.starts_with("output:") || name.starts_with("rejects:") || name.starts_with("sink:") ||
         name.starts_with("outbox:");
}

std::string line_ending(std::string_view text) {
  return fmt::format(R"(,"check":"{:016x}"}})", hash_bytes(text));
}

bool is_utf8(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; }) ||
         simdjson::validate_utf8(text.data(), text.size());
}

std::string to_hex(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string hex;
  hex.reserve(2 * bytes.size());
  for (const char c : bytes) {
    hex += kDigits[static_cast<unsigned char>(c) / 16U];
    hex += kDigits[static_cast<unsigned char>(c) % 16U];
  }
  return hex;
}

std::string member_name(std::string_view name) {
  return is_utf8(name) ? std::string{name} : "$bytes:" + to_hex(name);
}

}  // namespace stillwell::exports
