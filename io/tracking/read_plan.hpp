#pragma once

#include <deque>
#include <string>
#include <vector>

#include "io/tracking/file_registry.hpp"
#include "io/tracking/listing.hpp"
#include "stillwell/io/files.hpp"

namespace stillwell::detail {

struct ReadTask {
  FileEntry entry;
  /// Null for a new file.
  TrackedFile* known = nullptr;
  /// The file's first bytes, if no row has been consumed. They must still match when it is opened.
  Prefix head{};
  /// Whether end of file terminates the last row: no more data will come, or a later file exists.
  bool finished = false;
  /// Whether the file belongs to another input, and is read only to complete an unfinished line.
  bool foreign = false;
};

struct ReadPlan {
  /// In order: known files with unread bytes, then new ones.
  std::deque<ReadTask> tasks{};
  /// Whether a later file follows the open one.
  bool open_file_finished = false;
  /// Whether `new_input` let a new file take a known path.
  bool renewed = false;
  /// The input's known files that still exist, whether or not they have unread bytes.
  std::vector<ReadTask> present{};
  /// Warnings that are valid only until the next discovery.
  std::vector<std::string> transient_warnings{};
};

struct DiscoveryRules {
  SourceOptions options;
  /// Whether this is the run's only input, so that no other input will complete an unfinished line.
  bool alone = true;
  /// The file being read. It gets no task, and does not count as lost if it has left the folder.
  const TrackedFile* open_file = nullptr;
  /// Whether this run has done a discovery before, so that the registry covers no downtime.
  bool is_rescan = false;
};

}  // namespace stillwell::detail
