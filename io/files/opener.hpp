#pragma once

#include <memory>

#include "io/reading/file_reader.hpp"
#include "io/tracking/discovery.hpp"

namespace stillwell::detail {

/// Creates readers for an input's files, each with its stored position and style.
class Opener {
 public:
  /// All arguments must outlive the opener.
  Opener(const Listing& listing, const SourceOptions& options, FileRegistry& registry,
         const ReadContext& context)
      : listing_(&listing), options_(&options), registry_(&registry), read_context_(&context) {}

  [[nodiscard]] std::optional<Format> format_of(const std::string& name) const {
    return options_->format ? options_->format : format_from_path(name);
  }

  /// Opens a file at its start, in the style of `at`. Null if the name now refers to another file.
  [[nodiscard]] std::unique_ptr<FileReader> open(const FileEntry& entry,
                                                 const InputPosition& at = {}) const;
  /// Opens a file at its stored position. Null if the file has been rotated since discovery.
  [[nodiscard]] std::unique_ptr<FileReader> open(const ReadTask& task) const;

  /// If the task's file is a compressed version of a known file, gives it that file's position.
  void find_original(ReadTask& task) const;

  /// Throws `InputError` for a new file that has none of the columns that the stages read. In a
  /// folder, its rows would otherwise pass as missing values.
  void check_columns(const ReadTask& task) const;
  /// Whether the file's columns suggest that it is the output or rejects of a similar job.
  [[nodiscard]] bool is_output(const std::string& path) const;

 private:
  const Listing* listing_;
  const SourceOptions* options_;
  FileRegistry* registry_;
  const ReadContext* read_context_;
};

}  // namespace stillwell::detail
