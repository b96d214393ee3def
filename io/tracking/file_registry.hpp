#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "io/reading/input_position.hpp"

namespace stillwell::detail {

/// A file that the state knows.
struct TrackedFile {
  /// The position's name, or empty until it is first noted.
  std::string name{};
  InputPosition position{};
  bool changed = false;
  /// Whether it has lost its path since the last mark.
  bool displaced = false;
  /// How far this run has looked, which is past any unfinished line.
  std::uint64_t seen = 0;
  /// The file as it last proved to have the bytes taken. While it stays so, it is not opened again.
  FileStatus verified{};
};

/// The positions of all input files, oldest first: those committed, and a source's changes to them.
class FileRegistry {
 public:
  FileRegistry() = default;
  explicit FileRegistry(const Positions& positions);

  /// References stay valid.
  [[nodiscard]] std::deque<TrackedFile>& files() { return files_; }
  [[nodiscard]] const std::deque<TrackedFile>& files() const { return files_; }
  TrackedFile& add() { return files_.emplace_back(); }
  /// Any other file loses its claim to the position's path.
  void update(TrackedFile& known, InputPosition position);

  /// Notes the changes. A new file gets its name only here, from the positions that all of a run's
  /// sources share, so that no two pick the same.
  void mark(Positions& positions);

 private:
  std::deque<TrackedFile> files_;
};

}  // namespace stillwell::detail
