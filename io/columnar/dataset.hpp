#pragma once

#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "io/tracking/listing.hpp"
#include "stillwell/io/files.hpp"

namespace stillwell::detail {

/// The format that a regular file's first bytes show, if it is Parquet or Arrow IPC.
std::optional<Format> columnar_format_by_content(const std::string& path);

/// The paths of some outputs, each of which is a file or a folder of parts.
class OutputPaths {
 public:
  OutputPaths() = default;
  explicit OutputPaths(const std::vector<std::string>& paths);

  /// Whether a full path is one of the files, or a part in one of the folders.
  [[nodiscard]] bool contains(const std::string& file) const;

 private:
  /// Each is full, and ends in a slash.
  std::set<std::string> paths_;
};

/// The full path with one slash at its end, whether or not it exists.
std::string full_folder_path(const std::string& path);

/// The value that a folder such as `site=north` gives to a column of the files below it.
struct Partition {
  std::string column;
  /// Absent for null.
  std::optional<std::string> value;
};

/// Lists the Parquet and Arrow files of an input: a file, a folder with its subfolders, or a glob.
class Dataset {
 public:
  /// If `any_ending` is true, files are recognised by their first bytes, whatever their names.
  Dataset(const std::string& input, bool any_ending)
      : listing_(input, any_ending), any_ending_(any_ending) {}

  [[nodiscard]] const Listing& input() const { return listing_; }

  /// In natural order of name. Warns of skipped files that a user might expect.
  [[nodiscard]] std::vector<FileEntry> files(std::set<std::string>& warnings) const;
  /// Throws `UsageError` if a file that `files` gave for a folder belongs to a Delta Lake or
  /// Iceberg table, which keeps files whose rows it has deleted or replaced.
  void check_no_table(const std::vector<FileEntry>& files) const;
  /// The partitions in the part of a file's name that the input did not spell out.
  [[nodiscard]] std::vector<Partition> partitions(const std::string& name) const;

 private:
  void add(const std::string& name, int depth, std::vector<FileEntry>& found,
           std::set<std::string>& warnings) const;

  Listing listing_;
  bool any_ending_;
};

}  // namespace stillwell::detail
