#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "stillwell/io/files.hpp"

namespace stillwell::detail {

/// An output's path with its settings, as in `archive/?roll_size=64MB&roll_age=5m`.
struct PartSettings {
  /// Throws `UsageError` for an unknown or invalid setting.
  explicit PartSettings(const std::string& location);

  /// Whether the path ends in a slash or names an existing folder.
  [[nodiscard]] bool names_folder() const;

  std::string path;
  bool has_settings = false;
  std::uint64_t roll_size = std::uint64_t{128} << 20;
  Duration roll_age = std::chrono::minutes{1};
  /// Empty for the format's default.
  std::string compression;
  /// As `OutputMark::is_in_input`.
  bool is_in_input = false;
};

/// The parts in a folder, by file name.
std::map<std::string, std::uint64_t> parts_in(const std::filesystem::path& folder);

/// The paths of an output: a folder of parts, or one file that each finished part replaces.
class PartPaths {
 public:
  PartPaths(const std::string& path, bool is_folder, Format format);

  [[nodiscard]] bool is_folder() const { return is_folder_; }
  /// The full path of the folder or the file.
  [[nodiscard]] const std::filesystem::path& target() const { return target_; }
  /// The hidden folder of the parts that readers must not see yet.
  [[nodiscard]] const std::filesystem::path& staging() const { return staging_; }

  [[nodiscard]] std::filesystem::path published(std::uint64_t part) const;
  [[nodiscard]] std::filesystem::path data(std::uint64_t part) const;
  [[nodiscard]] std::filesystem::path journal(std::uint64_t part) const;
  /// Exists while the staged files are from a run without a store, and so are nobody's to recover.
  [[nodiscard]] std::filesystem::path unstored_flag() const { return staging_ / "unstored"; }
  /// Where a finished part is now.
  [[nodiscard]] std::filesystem::path finished(std::uint64_t part) const;
  /// The files in the staging folder, each with the number of its part.
  [[nodiscard]] std::multimap<std::uint64_t, std::filesystem::path> staged() const;

 private:
  std::filesystem::path target_;
  std::filesystem::path staging_;
  bool is_folder_;
  Format format_;
};

}  // namespace stillwell::detail
