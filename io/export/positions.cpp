#include "io/export/positions.hpp"

#include <algorithm>
#include <charconv>
#include <set>

#include <fmt/format.h>

#include "io/export/format.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail::exports {
namespace {

using Map = Positions::Map;

bool is_input(std::string_view name) { return name.starts_with("input:"); }
bool is_columns(std::string_view name) { return name.starts_with("columns:"); }
bool is_source_position(std::string_view name) {
  return !is_sink_position(name) && !is_lookup_position(name);
}

std::string_view kind_of(std::string_view name) { return name.substr(0, name.find(':') + 1); }

/// Returns the serial number in a file position's name, or 0.
std::uint32_t serial_of(std::string_view name) {
  std::uint32_t serial = 0;
  const char* const end = name.data() + name.size();
  return std::from_chars(name.data() + kind_of(name).size(), end, serial).ptr == end ? serial : 0;
}

/// Sorts by serial number, which is the order of discovery and differs from the order of names.
std::vector<Member> oldest_first(const Map& positions) {
  std::vector<Member> all;
  for (const auto& [name, value] : positions) all.push_back({name, value});
  std::ranges::sort(all, {}, [](const Member& one) {
    return std::tuple{kind_of(one.name), serial_of(one.name), std::string_view{one.name}};
  });
  return all;
}

void add_file(Map& positions, const Member& file) {
  const std::string_view kind = kind_of(file.name);
  std::uint64_t newest = 0;
  for (auto at = positions.lower_bound(std::string{kind});
       at != positions.end() && at->first.starts_with(kind); ++at) {
    newest = std::max<std::uint64_t>(newest, serial_of(at->first));
  }
  positions[fmt::format("{}{}", kind, newest + 1)] = file.value;
}

bool has_consumed_bytes(const Value& input) { return input["offset"].as_integer() > 0; }

/// Whether a source might treat the two positions as the same file.
bool is_same_input(const Value& a, const Value& b) {
  const Value replaced{true};
  return (a["path"] == b["path"] && a["replaced"] != replaced && b["replaced"] != replaced) ||
         (has_consumed_bytes(a) && a["lead"] == b["lead"]);
}

std::string describe(const std::string& name, const Value& position) {
  if (!is_input(name)) return fmt::format("{} at {}", quote(name), position.json());
  return fmt::format("{} after {}", position["path"].json(),
                     counted(static_cast<std::uint64_t>(position["rows"].as_integer()), "row"));
}

/// Adds a message line for each source position in `one` that has no equal in `other`.
void add_unmatched(const Map& one, const Map& other, std::string_view side,
                   std::vector<std::string>& lines) {
  const auto place_of = [](const std::string& name, const Value& value) {
    return encode_value(is_input(name)
                            ? Value::list({value["offset"], value["fingerprint"], value["text"]})
                            : Value::list({name, value}));
  };
  std::multiset<std::string> places;
  for (const auto& [name, value] : other) places.insert(place_of(name, value));
  for (const auto& [name, value] : one) {
    if (!is_source_position(name) || is_columns(name)) continue;
    if (is_input(name) && !has_consumed_bytes(value)) continue;
    if (!places.extract(place_of(name, value))) {
      lines.push_back(fmt::format("the {} has {}", side, describe(name, value)));
    }
  }
}

void join_source(Map& joined, const Map& store, const Member& source) {
  const Map::value_type* conflict = nullptr;
  if (is_input(source.name)) {
    for (const auto& own : store) {
      if (!is_input(own.first) || !is_same_input(own.second, source.value)) continue;
      const auto same = [&](const char* name) { return own.second[name] == source.value[name]; };
      if (same("offset") && same("fingerprint") && same("text")) return;
      conflict = &own;
    }
    if (conflict == nullptr) add_file(joined, source);
  } else if (const auto [own, is_new] = joined.emplace(source.name, source.value); !is_new) {
    if (!is_columns(source.name) && own->second != source.value) conflict = &*own;
  }
  if (conflict == nullptr) return;
  throw UsageError(fmt::format(
      "the store has {}, and the file has {}. Resuming from either could lose or repeat rows. If "
      "that is one input, run the side that is behind to the same place. If not, say whose to keep "
      "with --positions (positions=) store or file",
      describe(conflict->first, conflict->second), describe(source.name, source.value)));
}

void join_output(Map& joined, const Map& store, Member output, std::vector<std::string>& warnings) {
  const Value path = output.value["path"];
  if (std::ranges::any_of(store, [&](const auto& own) {
        return kind_of(own.first) == kind_of(output.name) && own.second["path"] == path;
      })) {
    return;
  }
  // A run would truncate an unfinished file, but the exported job may still be writing to it.
  if (!output.value["finished"].as_bool()) {
    output.value.set("finished", true);
    warnings.push_back(fmt::format(
        "{} was still being written. Its rows past byte {} are not in this state and will be "
        "written again; to keep using that file, truncate it to that length",
        path.json(), output.value["offset"].as_integer()));
  }
  add_file(joined, output);
}

void join_sink(Map& joined, const Member& sink, std::vector<std::string>& warnings) {
  const auto [own, is_new] = joined.emplace(sink.name, sink.value);
  if (is_new || own->second == sink.value) return;
  if (sink.name.starts_with(kOutboxPrefix) && !sink.value[kOutboxCells].is_null()) {
    throw UsageError(fmt::format(
        "both have the publisher {}, and the file has a batch that it may not have received. "
        "Run the exported job once more to publish that batch, and export it again",
        quote(sink.name)));
  }
  warnings.push_back(
      fmt::format("both have the position {}, and the store's is kept; the file has {}",
                  quote(sink.name), sink.value.json()));
}

/// Without a position, the next run loads the lookup's table again.
void join_lookup(Map& joined, const Member& lookup, std::vector<std::string>& warnings) {
  const auto [own, is_new] = joined.emplace(lookup.name, lookup.value);
  if (is_new || own->second == lookup.value) return;
  joined.erase(own);
  warnings.push_back(fmt::format(
      "they have loaded different tables for stage {}, so the next run loads its table again",
      quote(std::string_view{lookup.name}.substr(kLookupPrefix.size()))));
}

}  // namespace

void check_position(const std::string& name, const Value& position) {
  if (!is_input(name) && !is_output_position(name)) return;
  if (serial_of(name) == 0) throw UsageError("expected a number after the colon of " + quote(name));
  (void)position["path"].as_string();
  (void)position["offset"].as_integer();
  if (is_input(name)) (void)position["rows"].as_integer();
  if (is_output_position(name)) (void)position["finished"].as_bool();
}

void mark_imported(Map& positions) {
  for (auto& [name, position] : positions) {
    if (is_input(name)) position.set("imported", true);
  }
}

std::vector<std::string> source_differences(const Map& store, const Map& file) {
  std::vector<std::string> lines;
  add_unmatched(store, file, "store", lines);
  add_unmatched(file, store, "file", lines);
  return lines;
}

Map join_positions(Map store, const Map& file, SourcePositions choice,
                   std::vector<std::string>& warnings) {
  if (choice == SourcePositions::File) {
    std::erase_if(store, [](const auto& own) { return is_source_position(own.first); });
  }
  Map joined = store;
  for (const Member& position : oldest_first(file)) {
    if (is_output_position(position.name)) {
      join_output(joined, store, position, warnings);
    } else if (is_sink_position(position.name)) {
      join_sink(joined, position, warnings);
    } else if (is_lookup_position(position.name)) {
      join_lookup(joined, position, warnings);
    } else if (choice != SourcePositions::Store) {
      join_source(joined, store, position);
    }
  }
  return joined;
}

}  // namespace stillwell::detail::exports
