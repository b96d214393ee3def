#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/reading/file_reader.hpp"

namespace stillwell::detail {

/// A source that reads files, with the extra methods that a merge needs.
class TextSource : public Source {
 public:
  /// Maps a file's identity to the source that reads it.
  using Claims = std::map<std::string, const Source*>;

  /// Makes this source one of several that share `claims`. Call before `open`.
  void join(std::shared_ptr<Claims> claims) { claims_ = std::move(claims); }
  /// Sets the columns of the batches, which must include this source's own. A JSON field or a later
  /// file can then fill a column that only another input had at the start. Call after `open`.
  virtual void widen(std::vector<std::string> columns) { layout_.columns = std::move(columns); }
  [[nodiscard]] virtual bool is_replayable() const { return true; }
  [[nodiscard]] std::string_view syntax() const override { return layout_.syntax; }

 protected:
  [[nodiscard]] bool is_alone() const { return claims_ == nullptr; }
  [[nodiscard]] const std::shared_ptr<Claims>& claims() const { return claims_; }
  /// Sleeps briefly, and returns a batch without rows.
  const Rows* wait_for_rows();
  /// Throws `UsageError` if another of the run's inputs reads the file.
  void claim(const FileStatus& file, const std::string& file_name);

  BatchLayout layout_;

 private:
  std::shared_ptr<Claims> claims_;
  Rows empty_batch_;
};

/// The files that a run writes, which are excluded from its input.
struct Outputs {
  std::vector<std::string> paths{};
  /// The format to assume for an input that has no file yet and whose name implies no format.
  std::optional<Format> format{};
};

std::unique_ptr<Source> make_file_source(const std::string& path, SourceOptions options,
                                         const Outputs& outputs);

/// Reads standard input, or anything else that cannot be replayed.
std::unique_ptr<Source> pipe_source(const std::string& path, const SourceOptions& options);

inline constexpr std::string_view kNoHeader = "expected a header, found the end of the input";

}  // namespace stillwell::detail
