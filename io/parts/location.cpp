#include "io/parts/location.hpp"

#include <charconv>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fmt/format.h>

#include "io/formats/codec.hpp"
#include "io/messages/url.hpp"
#include "io/reading/file_names.hpp"
#include "io/reading/file_position.hpp"
#include "io/tracking/listing.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail {
namespace {

/// Whether a file can be renamed into a folder from the folder's parent.
bool can_rename_into(const std::filesystem::path& folder) {
  const std::optional<FileStatus> own = File::status(folder);
  if (!own) return true;
  struct statx found{};
  const bool is_mount = ::statx(AT_FDCWD, folder.c_str(), 0, 0, &found) == 0 &&
                        (found.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
  return !is_mount && ::access(folder.parent_path().c_str(), W_OK) == 0 &&
         File::status(folder.parent_path()).value_or(FileStatus{}).device == own->device;
}

}  // namespace

PartSettings::PartSettings(const std::string& location) : path(location) {
  const std::size_t mark = location.rfind('?');
  if (mark == std::string::npos || location.find('=', mark) == std::string::npos ||
      location.find('/', mark) != std::string::npos) {
    return;
  }
  // The name of a text file may have these characters for another reason.
  const std::string before = location.substr(0, mark);
  const std::optional<Format> format = format_from_path(location);
  if (format && !is_columnar(*format) && !before.ends_with('/')) return;

  path = before;
  has_settings = true;
  UrlSettings settings{"output", "FOLDER/?roll_size=128MB&roll_age=1m&compression=zstd"};
  settings.parse(std::string_view{location}.substr(mark + 1));
  if (const std::optional<std::string> size = settings.take("roll_size")) {
    const std::int64_t bytes = parse_size(*size).value_or(0);
    if (bytes <= 0) throw UsageError("roll_size must be a size such as 64MB, not " + quote(*size));
    roll_size = static_cast<std::uint64_t>(bytes);
  }
  roll_age = settings.take_duration("roll_age", roll_age);
  compression = settings.take("compression").value_or("");
  settings.finish();
}

bool PartSettings::names_folder() const {
  return path.ends_with('/') || File::status(path).value_or(FileStatus{}).folder;
}

std::map<std::string, std::uint64_t> parts_in(const std::filesystem::path& folder) {
  std::map<std::string, std::uint64_t> parts;
  for (const std::filesystem::path entry : folder_entries(folder)) {
    if (const auto number = part_number(entry)) parts.emplace(entry.filename(), *number);
  }
  return parts;
}

// Staging is beside the folder, because some readers, such as Polars, take a folder's hidden files
// for data.
PartPaths::PartPaths(const std::string& path, bool is_folder, Format format)
    : target_(full_path(path)), is_folder_(is_folder), format_(format) {
  if (!target_.has_filename()) target_ = target_.parent_path();
  staging_ = target_.parent_path() / ('.' + target_.filename().string() + ".stillwell");
  const std::filesystem::path inside = target_ / ".stillwell";
  if (is_folder && !File::status(staging_) && (File::status(inside) || !can_rename_into(target_))) {
    staging_ = inside;
  }
}

std::filesystem::path PartPaths::published(std::uint64_t part) const {
  return is_folder_ ? target_ / part_name(part, format_name(format_)) : target_;
}

std::filesystem::path PartPaths::data(std::uint64_t part) const {
  return staging_ / fmt::format("{}.data", part);
}

std::filesystem::path PartPaths::journal(std::uint64_t part) const {
  return staging_ / fmt::format("{}.journal", part);
}

std::filesystem::path PartPaths::finished(std::uint64_t part) const {
  return File::status(data(part)) ? data(part) : published(part);
}

std::multimap<std::uint64_t, std::filesystem::path> PartPaths::staged() const {
  std::multimap<std::uint64_t, std::filesystem::path> files;
  for (const std::filesystem::path entry : folder_entries(staging_)) {
    const std::string name = entry.filename();
    std::uint64_t part = 0;
    std::from_chars(name.data(), name.data() + name.size(), part);
    if (entry == data(part) || entry == journal(part)) files.emplace(part, entry);
  }
  return files;
}

}  // namespace stillwell::detail
