#pragma once

#include <memory>

#include "io/reading/file_reader.hpp"
#include "io/tracking/discovery.hpp"

namespace stillwell::detail {

/// Makes the readers of an input's files, each at its position and in its style.
class Opener {
 public:
  /// All must outlive it.
  Opener(const Listing& listing, const SourceOptions& options, FileRegistry& registry,
         const ReadContext& context)
      : listing_(&listing), options_(&options), registry_(&registry), read_context_(&context) {}

  [[nodiscard]] std::optional<Format> format_of(const std::string& name) const {
    return options_->format ? options_->format : format_by_ending(name);
  }

  /// At its start. Null if the name no longer leads to that file.
  [[nodiscard]] std::unique_ptr<FileReader> open(const FileEntry& entry) const;
  /// Null if the file has been rotated since the survey.
  [[nodiscard]] std::unique_ptr<FileReader> open(const ReadTask& task) const;

  /// If a new file is a known one that has since been compressed, it takes over its position.
  void find_original(ReadTask& task) const;

  /// Throws `InputError` for a new file that has none of the columns that the stages read. In a
  /// folder, its rows would otherwise pass as missing values.
  void check_columns(const ReadTask& task) const;
  /// Whether the file is the output or the rejects of a job like this one, by its columns.
  [[nodiscard]] bool is_output(const std::string& path) const;

 private:
  [[nodiscard]] std::unique_ptr<FileReader> open(const FileEntry& entry,
                                                 const InputPosition& at) const;

  const Listing* listing_;
  const SourceOptions* options_;
  FileRegistry* registry_;
  const ReadContext* read_context_;
};

}  // namespace stillwell::detail
