#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "io/decode/prefix.hpp"

namespace stillwell::detail {

/// A regular file, as it was when it was listed.
struct FileEntry {
  /// The name used in messages.
  std::string name;
  /// The full path, as stored in positions.
  std::string path;
  FileStatus status;
};

/// The paths that match a glob, in no order.
std::vector<std::string> glob_matches(const std::string& pattern);
/// The paths in a folder, in no order. There are none if it does not exist.
std::vector<std::string> folder_entries(const std::string& folder);

/// Lists the files of an input, which is a single file, a folder or a glob. The kind of input may
/// be unknown until the path exists.
class Listing {
 public:
  /// If `any_ending` is true, a folder's files are listed even without a known format extension.
  Listing(std::string input, bool any_ending);

  [[nodiscard]] const std::string& name() const { return input_; }
  /// Identifies the input, independent of the working directory and of a symlink's target.
  [[nodiscard]] const std::string& key() const { return key_; }
  [[nodiscard]] bool is_folder_or_glob() const;
  /// Throws `IoError` if there is no such file or folder, or no match.
  void check_exists() const;

  /// Excludes a file that the job writes, or the parts in a folder, unless it is the input itself.
  void exclude(const std::string& path) { excluded_.insert(path); }

  /// Whether `path` is one of the input's files, ignoring exclusions.
  [[nodiscard]] bool contains(const std::string& path) const;
  /// If the input is a folder, returns the name of one entry that is skipped, if any.
  [[nodiscard]] std::optional<std::string> first_skipped() const;

  /// Returns the files in natural name order. Warns of skipped files that a user might expect.
  [[nodiscard]] std::vector<FileEntry> files(std::set<std::string>& warnings) const;
  /// Returns the files in `folder` that are not in `listed` (full paths), or none if unreadable.
  [[nodiscard]] std::vector<FileEntry> neighbours(const std::string& folder,
                                                  const std::set<std::string>& listed) const;

 private:
  [[nodiscard]] std::vector<FileEntry> stat_files(const std::vector<std::string>& names) const;

  std::string input_;
  std::string key_;
  bool any_ending_;
  std::set<std::string> excluded_;
};

}  // namespace stillwell::detail
