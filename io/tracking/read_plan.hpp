#pragma once

#include <deque>
#include <string>
#include <vector>

#include "io/tracking/file_registry.hpp"
#include "io/tracking/listing.hpp"
#include "stillwell/io/files.hpp"

namespace stillwell::detail {

/// A file to read.
struct ReadTask {
  FileEntry entry;
  /// Null if it is new.
  TrackedFile* known = nullptr;
  /// What it started with, if no row of it was taken: it must still do so when its turn comes.
  Prefix head{};
  /// Whether its end ends its last row: no more will come, or a later file follows.
  bool finished = false;
  /// Whether it is another input's, and is read only because that left a line unfinished.
  bool foreign = false;
};

struct ReadPlan {
  /// In order: known files with unread bytes, then new ones.
  std::deque<ReadTask> tasks{};
  /// Whether a later file follows the open one.
  bool open_file_finished = false;
  /// Whether `new_input` let a new file take a known path.
  bool renewed = false;
  /// The input's known files that are still there, read or not.
  std::vector<ReadTask> present{};
  /// Warnings that hold only until the next survey.
  std::vector<std::string> passed_over{};
};

struct DiscoveryRules {
  SourceOptions options;
  /// Whether it is the run's only input, so that no other will see to a line left unfinished.
  bool alone = true;
  /// The file that is being read. It gets no task, and is not lost if it has left the folder.
  const TrackedFile* open_file = nullptr;
  /// Whether this run has looked before, so that the ledger is not from a time when it was down.
  bool has_looked = false;
};

}  // namespace stillwell::detail
