#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "io/decode/prefix.hpp"

namespace stillwell::detail {

/// A regular file, as it was when it was listed.
struct FileEntry {
  /// What messages call it.
  std::string name;
  /// What positions call it.
  std::string path;
  FileStatus status;
};

/// The files that an input names: one file, or those of a folder or a glob. Which of these it is
/// may show only when it comes to exist.
class Listing {
 public:
  /// With `any_ending`, a folder's files need no ending that names their format.
  Listing(std::string input, bool any_ending);

  [[nodiscard]] const std::string& name() const { return input_; }
  /// The same from any working folder, and wherever a link of that name points.
  [[nodiscard]] const std::string& key() const { return key_; }
  /// Whether it is a folder or a glob.
  [[nodiscard]] bool is_many() const;
  /// Throws `IoError` if there is no such file or folder, or no match.
  void check_exists() const;

  /// A file that the job writes. It is then listed only if it is the input itself.
  void exclude(const std::string& path) { excluded_.insert(path); }

  /// Whether it would list the file, were that not excluded.
  [[nodiscard]] bool takes_in(const std::string& path) const;
  /// The name of something in it that is not read, if it is a folder and has any.
  [[nodiscard]] std::optional<std::string> any_left_out() const;

  /// Its files, in natural order of name. It adds a warning for each that a user might expect among
  /// them.
  [[nodiscard]] std::vector<FileEntry> files(std::set<std::string>& warnings) const;
  /// The files of a folder other than `listed`, all by full paths. None if it cannot be read.
  [[nodiscard]] std::vector<FileEntry> neighbours(const std::string& folder,
                                                  const std::set<std::string>& listed) const;

 private:
  [[nodiscard]] std::vector<FileEntry> look_at(const std::vector<std::string>& names) const;

  std::string input_;
  std::string key_;
  bool any_ending_;
  std::set<std::string> excluded_;
};

}  // namespace stillwell::detail
