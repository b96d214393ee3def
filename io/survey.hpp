#pragma once

#include <deque>
#include <set>
#include <string>

#include "io/ledger.hpp"
#include "io/listing.hpp"
#include "stillwell/io/files.hpp"

// A survey compares the files that are there with those that the state knows, and says what to
// read. It is the one place that knows of renames, copies and truncation, so they are treated alike
// whether they happen while a job runs or while it is down.

namespace stillwell::detail {

/// A file to read.
struct Task {
  Entry entry;
  /// Null if it is new.
  Known* known = nullptr;
  /// What it started with, if no row of it was taken: it must still do so when its turn comes.
  Prefix head{};
  /// Whether its end ends its last row: no more will come, or a later file follows.
  bool finished = false;
  /// Whether it is another input's, and is read only because that left a line unfinished.
  bool foreign = false;
};

struct Agenda {
  /// In order: known files with unread bytes, then new ones.
  std::deque<Task> tasks{};
  /// Whether a later file follows the open one.
  bool open_file_finished = false;
  /// Whether `new_input` let a new file take a known path.
  bool renewed = false;
  /// The input's known files that are still there, read or not.
  std::vector<Task> present{};
  /// Warnings that hold only until the next survey.
  std::vector<std::string> passed_over{};
};

struct SurveyRules {
  SourceOptions options;
  /// Whether it is the run's only input, so that no other will see to a line left unfinished.
  bool alone = true;
  /// The file that is being read. It gets no task, and is not lost if it has left the folder.
  const Known* open_file = nullptr;
  /// Whether this run has looked before, so that the ledger is not from a time when it was down.
  bool has_looked = false;
};

/// Notes in the ledger where known files have gone. Throws `InputError` if a known path has other
/// bytes that the rules do not allow for.
Agenda survey(const Listing& listing, Ledger& ledger, const SurveyRules& rules,
              std::set<std::string>& warnings);

}  // namespace stillwell::detail
