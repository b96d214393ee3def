#include "io/parts/position.hpp"

#include <fmt/format.h>

#include "io/columnar/output_mark.hpp"
#include "io/reading/file_position.hpp"
#include "state/runtime/run_aware_sink.hpp"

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

std::string foreign_rows(const PartPaths& paths) {
  return fmt::format("has another job's unfinished rows in {}", paths.staging().string());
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
  // Parts are published in order, so the last finished one stands for all.
  std::vector<std::string> staged;
  if (part > 1) staged.push_back(paths.data(part - 1));
  if (opened) staged.push_back(paths.data(part));
  value.set(kStagedFiles, Value::strings(staged));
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
    const bool is_here = (position.last.length > 0 && has_last_part(position, paths)) ||
                         (position.opened && File::status(paths.data(position.part)));
    if (is_here && !File::status(value["path"].as_string())) moved = Member{name, value};
  }
  return moved;
}

std::optional<std::string> resume_error(const std::optional<PartPosition>& position,
                                        const PartPaths& paths) {
  const PartPosition known = position.value_or(PartPosition{});
  if (!position && !paths.staged().empty()) return foreign_rows(paths);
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

std::optional<std::string> replace_error(const PartPaths& paths, bool is_in_input) {
  constexpr const char* kIsStored =
      "was written by a job with a store, and this run has no --state";
  if (!paths.staged().empty() && !File::status(paths.unstored_flag())) return foreign_rows(paths);
  if (!paths.is_folder()) {
    if (OutputMark::of(paths.target()).value_or(OutputMark{}).has_store) return kIsStored;
    return std::nullopt;
  }
  for (const auto& [name, part] : parts_in(paths.target())) {
    const std::optional<OutputMark> mark = OutputMark::of(paths.target() / name);
    if (!mark) return fmt::format("has {}, which may be from a job with a store", name);
    if (mark->has_store) return kIsStored;
    if (is_in_input && !mark->is_in_input) return fmt::format("has {}, which may be input", name);
  }
  return std::nullopt;
}

}  // namespace stillwell::detail
