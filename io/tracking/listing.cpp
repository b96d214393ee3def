#include "io/tracking/listing.hpp"

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <system_error>
#include <utility>

#include <fcntl.h>

#include <fmt/format.h>
#include <glob.h>

#include "io/reading/file_names.hpp"
#include "io/reading/file_position.hpp"
#include "state/store/location.hpp"

namespace stillwell::detail {
namespace {

namespace fs = std::filesystem;

bool has_wildcards(const std::string& path) {
  return path.find_first_of("*?[") != std::string::npos;
}

std::vector<std::string> names_in(const std::string& folder, std::error_code& error) {
  std::vector<std::string> names;
  for (fs::directory_iterator at{folder, error}; !error && at != fs::directory_iterator{};
       at.increment(error)) {
    names.push_back(at->path());
  }
  return names;
}

/// Matches names such as `app.csv.1` and `app.csv-20260101`.
bool is_rotation_name(const fs::path& name) {
  const std::string ending = name.extension();
  const std::size_t dash = std::min(ending.find_first_of("-_"), ending.size());
  return is_rotation_suffix(ending) || is_rotation_suffix(std::string_view{ending}.substr(dash));
}

/// Returns the reason to skip a file of a folder or glob, or nullopt if it should be read.
std::optional<std::string_view> skip_reason(const std::string& name, bool any_ending) {
  try {
    if (is_columnar(format_from_path(name).value_or(Format::Csv))) return "it is not text";
    // Stricter than for a file that the user named, since `a.csv.tmp` is not ready to be read.
    const std::optional<std::string> unpacked = decompressed_name(name);
    fs::path bare = fs::path{unpacked.value_or(name)}.filename();
    if (unpacked && File::status(*unpacked)) return "it is also there uncompressed";
    if (unpacked && is_rotation_name(bare)) {
      return "it is a compressed rotation, whose rows may have been read under another name";
    }
    while (is_rotation_suffix(bare.extension().native())) bare = bare.stem();
    if (any_ending || format_from_extension(bare.extension(), name)) return std::nullopt;
    return "its ending names no format; --input-format gives one";
  } catch (const UsageError&) {
    return "it is not text";
  }
}

std::string key_of(const std::string& input) {
  if (input.empty()) return input;
  fs::path path = fs::absolute(input).lexically_normal();
  if (!path.has_filename()) path = path.parent_path();
  return fs::path{full_path(path.parent_path())} / path.filename();
}

}  // namespace

std::vector<std::string> glob_matches(const std::string& pattern) {
  glob_t found{};
  const std::unique_ptr<glob_t, decltype(&::globfree)> owner{&found, &::globfree};
  // NOLINTNEXTLINE(concurrency-mt-unsafe): only its expansion of `~` is unsafe, and that is off.
  if (::glob(pattern.c_str(), GLOB_NOSORT, nullptr, &found) != 0) return {};
  const std::span names{found.gl_pathv, found.gl_pathc};
  return {names.begin(), names.end()};
}

std::vector<std::string> folder_entries(const std::string& folder) {
  std::error_code error;
  std::vector<std::string> names = names_in(folder, error);
  if (error && error.value() != ENOENT && error.value() != ENOTDIR) {
    throw IoError(fmt::format("cannot list {}: {}", folder, error.message()), error.value());
  }
  return names;
}

Listing::Listing(std::string input, bool any_ending)
    : input_(std::move(input)), key_(key_of(input_)), any_ending_(any_ending) {}

bool Listing::is_folder_or_glob() const {
  const std::optional<FileStatus> status = File::status(input_);
  return status ? status->folder : has_wildcards(input_);
}

void Listing::check_exists() const {
  if (File::status(input_) || !has_wildcards(input_)) {
    const File opened{input_, O_RDONLY};
  } else if (glob_matches(input_).empty()) {
    throw IoError("no file matches " + input_, ENOENT);
  }
}

bool Listing::contains(const std::string& path) const {
  const std::optional<FileStatus> status = File::status(path);
  if (!status || !status->regular || !is_folder_or_glob()) return false;
  std::set<std::string> ignored;
  return std::ranges::any_of(
      Listing{input_, any_ending_}.files(ignored),
      [&](const FileEntry& entry) { return entry.status.same_file(*status); });
}

std::optional<std::string> Listing::first_skipped() const {
  std::error_code ignored;
  for (const std::string& name : names_in(input_, ignored)) {
    if (fs::path{name}.filename().native().starts_with('.')) continue;
    if (!is_store_folder(name) &&
        (fs::is_directory(name, ignored) || skip_reason(name, any_ending_))) {
      return name;
    }
  }
  return std::nullopt;
}

std::vector<FileEntry> Listing::files(std::set<std::string>& warnings) const {
  const std::optional<FileStatus> status = File::status(input_);
  if (status && status->regular) return {{input_, full_path(input_), *status}};

  const bool is_folder = status && status->folder;
  std::vector<std::string> names;
  if (is_folder) {
    names = folder_entries(input_);
    std::erase_if(names,
                  [](const fs::path& name) { return name.filename().native().starts_with('.'); });
  } else if (!status && has_wildcards(input_)) {
    names = glob_matches(input_);
  }
  std::ranges::sort(names, natural_less);

  std::vector<FileEntry> entries;
  std::map<std::string, std::string> full_folders;  // Saves a system call per path component.
  for (FileEntry& entry : stat_files(names)) {
    if (const auto reason = skip_reason(entry.name, any_ending_ || !is_folder)) {
      warnings.insert(fmt::format("{} was skipped: {}", entry.name, *reason));
      continue;
    }
    const auto [folder, is_new] = full_folders.try_emplace(folder_of(entry.name));
    if (is_new) folder->second = fs::path{full_path(folder->first + '.')} / "";
    std::error_code ignored;
    entry.path = fs::is_symlink(entry.name, ignored)
                     ? full_path(entry.name)
                     : folder->second + entry.name.substr(folder->first.size());
    entries.push_back(std::move(entry));
  }
  return entries;
}

std::vector<FileEntry> Listing::neighbours(const std::string& folder,
                                           const std::set<std::string>& listed) const {
  std::error_code ignored;
  std::vector<std::string> names = names_in(folder, ignored);
  // Skip symlinks: a link is never a rotated file, and a dangling link is irrelevant here.
  std::erase_if(names, [&](const std::string& name) {
    return listed.contains(name) || !fs::is_regular_file(fs::symlink_status(name, ignored));
  });
  std::ranges::sort(names);
  std::vector<FileEntry> entries = stat_files(names);
  if (fs::path{input_}.is_relative()) {
    const fs::path here = fs::current_path(ignored);
    for (FileEntry& entry : entries) entry.name = fs::path{entry.path}.lexically_proximate(here);
  }
  return entries;
}

std::vector<FileEntry> Listing::stat_files(const std::vector<std::string>& names) const {
  std::set<std::string> written;
  for (const std::string& path : excluded_) {
    try {
      if (const auto status = File::status(path)) written.insert(status->identity());
    } catch (const IoError&) {
      continue;  // An inaccessible old output cannot be among the names.
    }
  }
  std::vector<FileEntry> entries;
  for (const std::string& name : names) {
    const std::optional<FileStatus> status = File::status(name);
    const auto folder = part_number(name) ? File::status(folder_of(name) + '.') : std::nullopt;
    if (folder && written.contains(folder->identity())) continue;
    if (status && status->regular && !written.contains(status->identity())) {
      entries.push_back({name, name, *status});
    }
  }
  return entries;
}

}  // namespace stillwell::detail
