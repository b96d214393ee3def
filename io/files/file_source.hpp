#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/reading/file_reader.hpp"

namespace stillwell::detail {

/// A source of text files. Beyond `Source`, it has what a merge must tell it.
class TextSource : public Source {
 public:
  /// Which source reads each file, by the file's identity.
  using Claims = std::map<std::string, const Source*>;

  /// Before `open`: it is one of several inputs, which share the claims.
  void join(std::shared_ptr<Claims> claims) { claims_ = std::move(claims); }
  /// After `open`: its batches are to have these columns, among them its own. So a JSON field or a
  /// later file may fill a column that only another input had at the start.
  void widen(std::vector<std::string> columns) { form_.columns = std::move(columns); }
  [[nodiscard]] virtual bool is_replayable() const { return true; }

 protected:
  [[nodiscard]] bool is_alone() const { return claims_ == nullptr; }
  /// Throws `UsageError` if another of the run's inputs reads the file.
  void claim(const FileStatus& file, const std::string& file_name);

  BatchForm form_;

 private:
  std::shared_ptr<Claims> claims_;
};

/// What a source should know of the files that its run writes.
struct Outputs {
  /// They are never input.
  std::vector<std::string> paths{};
  /// What to expect of an input that has no file yet, and whose name says nothing.
  std::optional<Format> format{};
};

std::unique_ptr<Source> make_file_source(const std::string& path, SourceOptions options,
                                         const Outputs& outputs);

/// Reads standard input, or anything else that cannot be replayed.
std::unique_ptr<Source> pipe_source(const std::string& path, const SourceOptions& options);

inline constexpr std::string_view kNoHeader = "expected a header, found the end of the input";

}  // namespace stillwell::detail
