#include "io/reading/file_position.hpp"

#include <algorithm>
#include <filesystem>
#include <system_error>
#include <tuple>

#include <fcntl.h>

#include "stillwell/core/error.hpp"

namespace stillwell::detail {
namespace {

bool holds(const File* file, const Value& position) {
  const std::uint64_t length = committed_length(position);
  return length == 0 ||
         (file != nullptr && Prefix{length, position["fingerprint"].as_string()}.starts(*file));
}

}  // namespace

std::string full_path(const std::string& path) {
  std::error_code ignored;
  const std::filesystem::path absolute = std::filesystem::absolute(path, ignored);
  const std::filesystem::path resolved = std::filesystem::weakly_canonical(absolute, ignored);
  return resolved.empty() ? absolute : resolved;
}

std::string folder_of(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

Value file_position(const std::string& path, const File* file, std::uint64_t length) {
  Value position = Value::object({{"path", full_path(path)}, {"offset", length}});
  if (file != nullptr) {
    position.set("identity", file->identity());
    position.set("fingerprint", Prefix::of(*file, length).fingerprint);
  }
  return position;
}

std::uint64_t committed_length(const Value& position) {
  return static_cast<std::uint64_t>(position["offset"].as_integer());
}

bool is_intact(const Value& position) {
  try {
    const std::string& path = position["path"].as_string();
    if (!File::status(path).value_or(FileStatus{}).regular) return false;
    const File file{path, O_RDONLY};
    return holds(&file, position);
  } catch (const IoError&) {
    return false;
  }
}

PositionMatch match_position(const Positions& positions, std::string_view kind,
                             const std::string& path, const File* file) {
  const std::string prefix = std::string{kind} + ':';
  const Value here = file_position(path, file, 0);
  PositionMatch found;
  std::tuple<bool, bool, std::uint64_t> best;
  std::uint64_t newest = 0;
  for (const auto& [name, position] : positions.all()) {
    if (!name.starts_with(prefix)) continue;
    const std::uint64_t serial = std::stoull(name.substr(prefix.size()));
    newest = std::max(newest, serial);
    found.others.push_back({name, position});

    const std::uint64_t length = committed_length(position);
    const bool same_path = position["path"] == here["path"];
    const bool same_identity =
        !here["identity"].is_null() && position["identity"] == here["identity"];
    if (!holds(file, position) || (!same_path && length == 0)) {
      if (same_path) found.replaced = found.others.back();
      continue;
    }
    // A move to another file system changes both path and identity, but removes the original. A
    // short prefix could match by chance.
    const bool by_bytes_alone = !same_path && !same_identity;
    if (by_bytes_alone && (length < kFingerprintBytes || is_intact(position))) continue;
    if (const std::tuple rank{same_path, same_identity, serial}; rank > best) {
      best = rank;
      found.own = found.others.back();
      found.by_bytes_alone = by_bytes_alone;
    }
  }
  std::erase_if(found.others, [&](const Member& other) { return found.own == other; });
  found.unused_name = prefix + std::to_string(newest + 1);
  return found;
}

}  // namespace stillwell::detail
