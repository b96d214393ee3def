#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "io/reading/file_names.hpp"
#include "io/tracking/read_plan.hpp"

namespace stillwell::detail {

struct Candidate : ReadTask {
  std::string identity;
  /// Whether the input lists the file. If not, it was found in the same folder as a known file.
  bool listed = false;
  /// The path of the live file if the name marks this file as a rotation, otherwise its own path.
  std::string live{};
  /// The path of a different, known file that starts with the same bytes.
  std::string starts_like{};
  /// Set if this is a copy of a known file and is shorter than the bytes consumed from that file.
  std::optional<Prefix> short_copy{};
  /// The name that orders the file within a folder. A rotation uses its live file's name.
  std::string sort_name{};
  bool is_new = false;

  [[nodiscard]] Generation generation() const { return {entry.status.modified, entry.path}; }
  [[nodiscard]] bool is_rotation() const { return live != entry.path; }
  /// A copy is created after its original, whereas a renamed file is older than its successor.
  [[nodiscard]] bool may_be_copy_of(const Candidate& original) const {
    const std::int64_t born = entry.status.born;
    return (born == 0 || born > original.entry.status.born) &&
           is_named_after(entry.path, original.entry.path);
  }
};

/// Matches the files on disk to the known files. Changes neither the files nor the registry.
class Matching {
 public:
  Matching(const Listing& listing, FileRegistry& registry, const DiscoveryRules& rules,
           std::set<std::string>& warnings);

  /// The input's files, then the other files in the folders of wanted files, without duplicates.
  [[nodiscard]] std::vector<Candidate>& files() { return files_; }
  /// The known files that were not found, newest first.
  [[nodiscard]] std::vector<TrackedFile*> unmatched() const;
  /// These lookups return null if nothing matches.
  [[nodiscard]] const Candidate* file_of(const TrackedFile* known) const;
  [[nodiscard]] const Candidate* at_path(const std::string& path) const;
  [[nodiscard]] const Candidate* with_identity(const std::string& identity) const;

  /// Lists the files again, and returns whether their identities and paths are unchanged.
  [[nodiscard]] bool is_current();

  [[nodiscard]] bool is_folder_or_glob() const { return many_; }
  /// Whether rotation applies: true for a folder, a glob, or a file that is or was kept open.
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
  void unmatch_if_truncated(const Candidate& copy);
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
