#include "io/parts/position.hpp"

#include <fmt/format.h>

#include "io/reading/file_position.hpp"

namespace stillwell::detail {
namespace {

std::uint64_t size_of(const std::filesystem::path& path) {
  return File::status(path).value_or(FileStatus{}).size;
}

bool has_last_part(const PartPosition& position, const PartPaths& paths) {
  const std::filesystem::path path = paths.finished(position.part - 1);
  return size_of(path) == position.last.length &&
         (position.last.length == 0 || has_prefix(path, position.last));
}

}  // namespace

PartPosition PartPosition::decode(const Value& value) {
  const auto count = [&](const char* name) {
    return static_cast<std::uint64_t>(value[name].as_integer());
  };
  PartPosition position{.part = count("part"),
                        .data = count("data"),
                        .journal = count("journal"),
                        .last = {count("last_size"), value["last_fingerprint"].as_string()},
                        .format = value["format"].as_string(),
                        .schema = value["schema"]};
  if (!value["opened"].is_null()) position.opened = Time{Duration{value["opened"].as_integer()}};
  return position;
}

Value PartPosition::encode(const PartPaths& paths) const {
  Value value = Value::object({{"path", paths.target().string()},
                               {"format", format},
                               {"part", part},
                               {"data", data},
                               {"journal", journal},
                               {"last_size", last.length},
                               {"last_fingerprint", last.fingerprint}});
  if (opened) value.set("opened", opened->time_since_epoch().count());
  if (!schema.is_null()) value.set("schema", schema);
  return value;
}

std::string part_position_name(const PartPaths& paths) {
  return std::string{kPartsPrefix} + paths.target().string();
}

std::optional<Member> find_part_position(const Positions& positions, const PartPaths& paths) {
  std::optional<Member> moved;
  for (const auto& [name, value] : positions.all()) {
    if (!name.starts_with(kPartsPrefix) || value["path"].is_null()) continue;
    if (name == part_position_name(paths)) return Member{name, value};
    const PartPosition position = PartPosition::decode(value);
    const bool is_here = position.last.length > 0
                             ? has_last_part(position, paths)
                             : position.opened && File::status(paths.data(position.part));
    if (is_here && !File::status(value["path"].as_string())) moved = Member{name, value};
  }
  return moved;
}

std::optional<std::string> resume_error(const std::optional<PartPosition>& position,
                                        const PartPaths& paths) {
  const PartPosition known = position.value_or(PartPosition{});
  if (!position && !paths.staged().empty()) {
    return fmt::format("has another job's unfinished rows in {}", paths.staging().string());
  }
  if (size_of(paths.data(known.part)) < known.data ||
      size_of(paths.journal(known.part)) < known.journal) {
    return fmt::format("has lost the committed rows of its open part, which were in {}",
                       paths.staging().string());
  }
  if (!paths.is_folder()) {
    if (has_last_part(known, paths)) return std::nullopt;
    return known.last.length == 0 ? "exists, and the state does not know it"
                                  : "was changed or deleted since rows were committed to it";
  }
  for (const auto& [name, part] : parts_in(paths.target())) {
    if (part >= known.part) return fmt::format("has {}, which the state does not know", name);
  }
  return std::nullopt;
}

}  // namespace stillwell::detail
