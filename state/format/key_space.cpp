#include "state/format/key_space.hpp"

#include <algorithm>
#include <utility>

#include "core/data/checksum.hpp"
#include "state/format/layout.hpp"

namespace stillwell::detail {

KeySpace::KeySpace(std::vector<std::string> by, std::string stage_name)
    : columns(std::move(by)), stage(std::move(stage_name)), prefix(kMarker) {
  const auto hash = static_cast<std::uint32_t>(hash_bytes(stage));
  prefix.append(reinterpret_cast<const char*>(&hash), sizeof hash);
}

std::string KeySpace::encode(std::span<const std::string> parts) const {
  return prefix + encode_key(columns, parts);
}

std::vector<std::string> KeySpace::decode(std::string_view key) const {
  return decode_key(columns.size(), key.substr(std::min(prefix.size(), key.size())));
}

std::string KeySpace::describe(std::string_view key) const {
  return describe_key(columns.size(), key.substr(std::min(prefix.size(), key.size())));
}

KeySpace key_space(const Job& job, const Stage& stage) {
  return stage.by ? KeySpace{*stage.by, stage.name} : KeySpace{job.key};
}

KeySpace key_space(const Value& job, const std::string& stage) {
  const Value& by = job["stages"][stage]["by"];
  return by.is_null() ? KeySpace{job["key"].as_strings()} : KeySpace{by.as_strings(), stage};
}

std::vector<KeySpace> key_spaces(const Value& job) {
  std::vector<KeySpace> spaces{KeySpace{job["key"].as_strings()}};
  for (const auto& [name, stage] : job["stages"].as_object()) {
    if (!stage["by"].is_null()) spaces.emplace_back(stage["by"].as_strings(), name);
  }
  return spaces;
}

const KeySpace& space_of(std::span<const KeySpace> spaces, std::string_view key) {
  for (const KeySpace& space : spaces.subspan(1)) {
    if (key.starts_with(space.prefix)) return space;
  }
  return spaces.front();
}

}  // namespace stillwell::detail
