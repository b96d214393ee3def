#include "io/messages/filter_positions.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "stillwell/core/error.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail {

std::string FilterPositions::name_of(const std::string& filter, std::string_view part) const {
  return part.empty() ? kind_ + ':' + filter : fmt::format("{}:{}/{}", part, kind_, filter);
}

Value FilterPositions::find(const Positions::Map& positions, const std::string& filter,
                            std::string_view part) const {
  const auto found = positions.find(name_of(filter, part));
  return found == positions.end() || found->second == Value::object({}) ? Value{} : found->second;
}

void FilterPositions::add_sibling(const FilterPositions& other) {
  if (other.kind_ != kind_ || other.filter_ == filter_) return;
  if (std::ranges::count(siblings_, other.filter_) == 0) siblings_.push_back(other.filter_);
}

std::vector<std::string> FilterPositions::new_siblings(const Positions::Map& positions) const {
  std::vector<std::string> found = siblings_;
  std::erase_if(found, [&](const std::string& it) { return !find(positions, it).is_null(); });
  return found;
}

std::vector<std::string> FilterPositions::predecessors(const Positions::Map& positions,
                                                       const Overlaps& overlaps) const {
  std::vector<std::string> found;
  if (!find(positions, filter_).is_null()) return found;
  const std::string prefix = name_of("");
  for (const auto& entry : positions) {
    if (!entry.first.starts_with(prefix)) continue;
    const std::string filter = entry.first.substr(prefix.size());
    if (std::ranges::count(siblings_, filter) > 0 || find(positions, filter).is_null()) continue;
    if (overlaps(filter)) found.push_back(filter);
  }
  return found;
}

std::optional<std::string> FilterPositions::predecessor(const Positions::Map& positions,
                                                        const Overlaps& overlaps,
                                                        const std::string& source) const {
  const std::vector<std::string> found = predecessors(positions, overlaps);
  if (found.empty()) return std::nullopt;
  if (found.size() == 1) return found.front();
  throw UsageError(fmt::format(
      "{0} overlaps the earlier inputs {1} and {2}, and can continue from only one. Run the job "
      "with those inputs until they have no messages left. Then, to give up the position of {2}, "
      "{3}",
      source, quote(found[0]), quote(found[1]), how_to_delete(name_of(found[1]))));
}

void FilterPositions::retire(const std::string& filter, Positions& positions) const {
  for (const std::string_view part : {"", "last", "columns"}) {
    const std::string name = name_of(filter, part);
    if (positions.all().contains(name)) positions.set(name, Value::object({}));
  }
}

std::string how_to_delete(std::string_view position) {
  const std::size_t colon = position.find(':');
  std::string name;
  for (const char c : position.substr(colon + 1)) name.append(c == '\'' ? 2 : 1, c);
  return fmt::format(
      "run this with `stillwell state sql`: DELETE FROM _offsets WHERE kind = '{}' AND name = '{}'",
      position.substr(0, colon), name);
}

}  // namespace stillwell::detail
