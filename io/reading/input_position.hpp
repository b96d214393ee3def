#pragma once

#include <string>
#include <vector>

#include "io/reading/file_position.hpp"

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

  static InputPosition decode(const Value& value);
  [[nodiscard]] Value encode() const;

  bool operator==(const InputPosition&) const = default;
};

}  // namespace stillwell::detail
