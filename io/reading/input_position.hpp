#pragma once

#include <string>
#include <vector>

#include "io/reading/file_position.hpp"

namespace stillwell::detail {

/// How far one input file has been read.
struct InputPosition {
  std::string path;
  /// Empty once the file has been truncated.
  std::string identity;
  /// The prefixes that end with the last consumed row and with the first row. Both are empty until
  /// a row is consumed, because a header alone does not identify a file.
  Prefix taken;
  Prefix lead;
  /// For a transcoded file, the decoded text through the last consumed row. `taken` then covers the
  /// whole file if no rows remain, and otherwise only its first bytes.
  Prefix text;
  std::int64_t line = 1;
  std::int64_t rows = 0;
  std::string format;
  std::vector<std::string> columns;
  /// An encoded `FileStyle`.
  Value style;
  /// The input (file, folder or glob) that tracks this file across rotations, if any.
  std::string input;
  std::string rotated_from;
  /// The file's modification time when it was first opened.
  std::int64_t modified = 0;
  /// Whether an incomplete last line was left unread.
  bool tail = false;
  /// Whether another file now has this path.
  bool replaced = false;
  /// Whether the position was imported from a split and has not yet been matched to a file.
  bool imported = false;

  static InputPosition decode(const Value& value);
  [[nodiscard]] Value encode() const;

  bool operator==(const InputPosition&) const = default;
};

}  // namespace stillwell::detail
