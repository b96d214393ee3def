#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "io/file_position.hpp"

namespace stillwell::detail {

/// How far one input file has been read.
struct InputPosition {
  std::string path;
  /// Empty once the file that had these bytes was cut.
  std::string identity;
  /// The bytes up to the end of the last row taken, and of the first. Both are empty if none was,
  /// because a header alone does not tell one file from another.
  Prefix taken;
  Prefix lead;
  /// In a file that is coded, the text up to the end of the last row taken. `taken` is then all of
  /// the file if that was its last row, and else only its first bytes.
  Prefix text;
  std::int64_t line = 1;
  std::int64_t rows = 0;
  std::string format;
  std::vector<std::string> columns;
  /// As `FileStyle` writes it.
  Value style;
  /// The file, folder or glob that looks after it when it is rotated, if any.
  std::string input;
  /// The path that it had before it was rotated, if it was.
  std::string rotated_from;
  /// When it had last been written to as it was first opened.
  std::int64_t modified = 0;
  /// Whether an unfinished line was left behind.
  bool tail = false;
  /// Whether another file has taken its path.
  bool replaced = false;
  /// Whether it came with a split, and no file has been matched to it since.
  bool imported = false;

  bool operator==(const InputPosition&) const = default;
};

/// A stored position, once any move that it asks for is made.
Value moved_input(const Value& stored);

/// A file that the state knows.
struct Known {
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
class Ledger {
 public:
  Ledger() = default;
  explicit Ledger(const Positions& positions);

  /// References stay valid.
  [[nodiscard]] std::deque<Known>& files() { return files_; }
  [[nodiscard]] const std::deque<Known>& files() const { return files_; }
  Known& add() { return files_.emplace_back(); }
  /// Any other file loses its claim to the position's path.
  void update(Known& known, InputPosition position);

  /// Notes the changes. A new file gets its name only here, from the positions that all of a run's
  /// sources share, so that no two pick the same.
  void mark(Positions& positions);

 private:
  std::deque<Known> files_;
};

}  // namespace stillwell::detail
