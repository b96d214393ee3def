#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "io/reading/file_names.hpp"
#include "io/tracking/read_plan.hpp"

namespace stillwell::detail {

/// A file that may have to be read.
struct Candidate : ReadTask {
  std::string identity;
  /// Whether the input names it. If not, it lies beside a known file.
  bool listed = false;
  /// The path that it is named as a rotation of, or else its own.
  std::string live{};
  /// The path of a known file whose bytes it starts with, though it is not that file.
  std::string starts_like{};
  /// Set if it is a known file's copy, and ends before the rows that were taken.
  std::optional<Prefix> short_copy{};
  /// The name by which it takes its turn in a folder: for a rotation, that of its live file.
  std::string turn{};
  /// Whether it is new, and is to be read.
  bool fresh = false;

  [[nodiscard]] Generation generation() const { return {entry.status.modified, entry.path}; }
  [[nodiscard]] bool is_rotation() const { return live != entry.path; }
  /// A copy is born after its original, whereas a renamed file is born before its successor.
  [[nodiscard]] bool may_be_copy_of(const Candidate& original) const {
    const std::int64_t born = entry.status.born;
    return (born == 0 || born > original.entry.status.born) &&
           is_named_after(entry.path, original.entry.path);
  }
};

/// Which of the files that are there now is which known file. It changes neither them nor the
/// ledger.
class Matching {
 public:
  Matching(const Listing& listing, FileRegistry& registry, const DiscoveryRules& rules,
           std::set<std::string>& warnings);

  /// The input's files, then those beside the known ones that are wanted. Each comes once.
  [[nodiscard]] std::vector<Candidate>& files() { return files_; }
  /// The known files that were not found, newest first.
  [[nodiscard]] std::vector<TrackedFile*> unmatched() const;
  /// Each is null if there is none.
  [[nodiscard]] const Candidate* file_of(const TrackedFile* known) const;
  [[nodiscard]] const Candidate* at_path(const std::string& path) const;
  [[nodiscard]] const Candidate* with_identity(const std::string& identity) const;

  /// Whether the same files still have the same paths.
  [[nodiscard]] bool is_current();

  [[nodiscard]] bool is_many() const { return many_; }
  /// A plain file is taken as it is. Only an input that goes on can have been rotated.
  [[nodiscard]] bool rotates() const { return rotates_; }
  /// The paths that the input names, or that its known files were rotated from.
  [[nodiscard]] const std::set<std::string>& live_paths() const { return live_; }
  [[nodiscard]] bool is_own(const InputPosition& position) const;
  /// Whether to look for a known file, even where the input does not name it.
  [[nodiscard]] bool is_wanted(const InputPosition& position) const;

 private:
  std::vector<Candidate> gather();
  void match(Candidate& file, TrackedFile& known);
  void match_by_identity();
  void doubt_original(const Candidate& copy);
  void match_by_path(TrackedFile& known);
  void match_copy(TrackedFile& known);
  void match_moved(Candidate& file, const std::vector<TrackedFile*>& missing);

  const Listing* listing_;
  FileRegistry* registry_;
  const DiscoveryRules* rules_;
  std::set<std::string>* warnings_;
  bool many_;
  bool rotates_;
  std::set<std::string> live_;
  std::vector<Candidate> files_;
  std::map<std::string, Candidate*> by_identity_;
  std::map<std::string, Candidate*> by_path_;
  std::map<const TrackedFile*, Candidate*> matched_;
};

}  // namespace stillwell::detail
