#include "io/tracking/file_registry.hpp"

#include <map>
#include <utility>

#include "io/reading/move_input.hpp"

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

}  // namespace

FileRegistry::FileRegistry(const Positions& positions) {
  for (const auto& [serial, value] : by_serial(positions)) {
    const InputPosition position = resolve_position(*value);
    files_.push_back(
        {.name = name_of(serial), .position = position, .seen = position.taken.length});
  }
}

void FileRegistry::update(TrackedFile& known, InputPosition position) {
  if (known.position == position) return;
  if (!position.replaced && (known.position.replaced || known.position.path != position.path)) {
    for (TrackedFile& other : files_) {
      if (other.position.replaced || other.position.path != position.path) continue;
      other.position.replaced = other.displaced = true;
    }
  }
  known.position = std::move(position);
  known.changed = true;
}

void FileRegistry::mark(Positions& positions) {
  std::uint64_t serial = 0;
  for (TrackedFile& known : files_) {
    if (std::exchange(known.displaced, false) && !known.changed) {
      // Another input may be reading the file under its new name, and be ahead of this registry.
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
    positions.set(known.name, known.position.encode());
  }
}

}  // namespace stillwell::detail
