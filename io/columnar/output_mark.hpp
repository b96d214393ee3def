#pragma once

#include <optional>
#include <string>

namespace stillwell::detail {

/// What a part, or a Parquet or Arrow file, says of the run that wrote it. A later run needs this
/// to tell an earlier output, which it may replace, from an archive or an input.
struct OutputMark {
  bool has_store = false;
  /// Whether the file was written below an input's folder, and so was left out of that input.
  bool is_in_input = false;

  /// Returns nullopt for a file without a mark, or a damaged one.
  static std::optional<OutputMark> of(const std::string& path);

  /// The value for the footer of a Parquet or Arrow file.
  [[nodiscard]] std::string text() const;
  /// Marks a text file with an extended attribute, if its file system has them.
  void attach(const std::string& path) const;
};

}  // namespace stillwell::detail
