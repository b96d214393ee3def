#pragma once

#include <cstdint>
#include <deque>
#include <string>

#include "io/reading/input_position.hpp"

namespace stillwell::detail {

/// An input file whose position is kept in the job's state.
struct TrackedFile {
  /// The name of the stored position. Empty until the first `mark`.
  std::string name{};
  InputPosition position{};
  bool changed = false;
  /// Whether another file has taken over this file's path since the last `mark`.
  bool displaced = false;
  /// The number of bytes that this run has scanned, including any unfinished line.
  std::uint64_t seen = 0;
  /// The file's status when its consumed bytes were last verified. Only a change forces a recheck.
  FileStatus verified{};
};

/// The committed positions of all input files, oldest first, plus a source's uncommitted changes.
class FileRegistry {
 public:
  FileRegistry() = default;
  explicit FileRegistry(const Positions& positions);

  /// References to the elements stay valid after `add`.
  [[nodiscard]] std::deque<TrackedFile>& files() { return files_; }
  [[nodiscard]] const std::deque<TrackedFile>& files() const { return files_; }
  TrackedFile& add() { return files_.emplace_back(); }
  /// Sets a file's position, and marks any other file with the same path as replaced.
  void update(TrackedFile& known, InputPosition position);

  /// Writes the changes to `positions`. New files are named only here, because all sources of a run
  /// share `positions` and so cannot pick the same name.
  void mark(Positions& positions);

 private:
  std::deque<TrackedFile> files_;
};

}  // namespace stillwell::detail
