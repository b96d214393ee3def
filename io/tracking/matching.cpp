#include "io/tracking/matching.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include <fmt/format.h>

namespace stillwell::detail {
namespace {

template <class Key>
Candidate* find(const std::map<Key, Candidate*>& index, const Key& key) {
  const auto found = index.find(key);
  return found == index.end() ? nullptr : found->second;
}

bool is_at_its_path(const InputPosition& position) {
  return is_intact(Value::object({{"path", position.path},
                                  {"offset", position.taken.length},
                                  {"fingerprint", position.taken.fingerprint}}));
}

}  // namespace

Matching::Matching(const Listing& listing, FileRegistry& registry, const DiscoveryRules& rules,
                   std::set<std::string>& warnings)
    : listing_(&listing),
      registry_(&registry),
      rules_(&rules),
      warnings_(&warnings),
      many_(listing.is_folder_or_glob()),
      rotates_(many_ || rules.options.keep_open ||
               std::ranges::any_of(registry.files(), [&](const TrackedFile& known) {
                 return known.position.input == listing.key();
               })) {
  files_ = gather();
  for (Candidate& file : files_) {
    file.live = rotated_from(file.entry.path, live_).value_or(file.entry.path);
    by_identity_[file.identity] = by_path_[file.entry.path] = &file;
  }
  // Apply the most reliable evidence first.
  match_by_identity();
  for (Candidate& file : files_) unmatch_if_truncated(file);
  for (TrackedFile* known : unmatched()) match_by_path(*known);
  for (TrackedFile* known : unmatched()) match_copy(*known);
  const std::vector<TrackedFile*> missing = unmatched();
  for (Candidate& file : files_) {
    if (file.known == nullptr && file.listed) match_moved(file, missing);
  }
}

const Candidate* Matching::file_of(const TrackedFile* known) const { return find(matched_, known); }
const Candidate* Matching::at_path(const std::string& path) const { return find(by_path_, path); }
const Candidate* Matching::with_identity(const std::string& identity) const {
  return find(by_identity_, identity);
}

bool Matching::is_current() {
  return std::ranges::equal(files_, gather(), [](const Candidate& a, const Candidate& b) {
    return a.identity == b.identity && a.entry.path == b.entry.path;
  });
}

bool Matching::is_own(const InputPosition& position) const {
  return position.input == listing_->key() || (!position.replaced && live_.contains(position.path));
}

bool Matching::is_wanted(const InputPosition& position) const {
  return is_own(position) ? rotates() || position.tail : rules_->alone && position.tail;
}

std::vector<Candidate> Matching::gather() {
  std::vector<Candidate> files;
  std::set<std::string> seen;
  std::set<std::string> listed_paths;
  const auto add = [&](std::vector<FileEntry> entries, bool listed) {
    for (FileEntry& entry : entries) {
      if (listed) live_.insert(*listed_paths.insert(entry.path).first);
      std::string identity = entry.status.identity();
      if (!seen.insert(identity).second) continue;
      files.push_back({{std::move(entry)}, std::move(identity), listed});
    }
  };
  if (!many_) live_.insert(listing_->key());
  add(listing_->files(*warnings_), true);
  std::set<std::string> folders;
  for (const TrackedFile& known : registry_->files()) {
    const InputPosition& position = known.position;
    if (!is_wanted(position)) continue;
    // In the middle of a rotation, no file has the live path.
    if (many_ && is_own(position)) {
      live_.insert(position.rotated_from.empty() ? position.path : position.rotated_from);
    }
    folders.insert(folder_of(position.path));
  }
  // Rotated files that the folder or glob does not match are in the same folders as listed files.
  if (many_) {
    for (const Candidate& file : files) folders.insert(folder_of(file.entry.path));
  }
  for (const std::string& folder : folders) add(listing_->neighbours(folder, listed_paths), false);
  return files;
}

std::vector<TrackedFile*> Matching::unmatched() const {
  std::vector<TrackedFile*> found;
  for (TrackedFile& known : registry_->files() | std::views::reverse) {
    if (!matched_.contains(&known)) found.push_back(&known);
  }
  return found;
}

void Matching::match(Candidate& file, TrackedFile& known) {
  file.known = &known;
  matched_[&known] = &file;
}

void Matching::match_by_identity() {
  for (TrackedFile* known : unmatched()) {
    Candidate* const file = find(by_identity_, known->position.identity);
    if (file == nullptr || file->known != nullptr) continue;
    const bool matters = file->listed || is_wanted(known->position);
    if (!matters || known->verified == file->entry.status ||
        has_prefix(file->entry.path, known->position.taken)) {
      match(*file, *known);
    }
  }
}

/// Undoes a false match. A file that was copied and truncated looks unchanged if it restarts with
/// the same rows, but its copy then continues with rows that the file lacks.
void Matching::unmatch_if_truncated(const Candidate& copy) {
  if (!rotates_ || copy.known != nullptr || !copy.is_rotation()) return;
  Candidate* const original = find(by_path_, copy.live);
  if (original == nullptr || original->known == nullptr) return;
  const InputPosition& position = original->known->position;
  const FileStatus& status = copy.entry.status;
  if (position.rows > 0 && position.modified <= status.modified &&
      status.modified <= original->entry.status.modified && copy.may_be_copy_of(*original) &&
      has_prefix(copy.entry.path, position.taken) &&
      !has_prefix(original->entry.path, prefix_of(copy.entry.path, status.size))) {
    matched_.erase(std::exchange(original->known, nullptr));
  }
}

/// Matches a file that was replaced by a new one with the same contents, as editors do on save.
void Matching::match_by_path(TrackedFile& known) {
  Candidate* const file = find(by_path_, known.position.path);
  if (file == nullptr || file->known != nullptr || known.position.replaced ||
      file->identity == known.position.identity) {
    return;
  }
  if ((file->listed || is_wanted(known.position)) &&
      has_prefix(file->entry.path, known.position.taken)) {
    match(*file, known);
  }
}

/// Matches a truncated file to its copy, even if the copy is shorter than what was read.
void Matching::match_copy(TrackedFile& known) {
  const InputPosition& position = known.position;
  if (position.replaced || position.rows == 0 || !is_wanted(position)) return;
  const Candidate* const original = find(by_identity_, position.identity);
  if (original == nullptr) return;

  Candidate* best = nullptr;
  bool best_is_whole = false;
  for (Candidate& file : files_) {
    const bool named = is_named_after(file.entry.path, position.path);
    if (file.known != nullptr || &file == original || !(file.listed || named) ||
        file.entry.status.modified < position.modified) {
      continue;
    }
    const bool whole = has_prefix(file.entry.path, position.taken);
    // If rows were read between the copy and the truncation, the copy ends before those rows.
    const bool part = named && position.lead.length > 0 &&
                      file.entry.status.size < position.taken.length &&
                      has_prefix(file.entry.path, position.lead);
    if (!whole && !part) continue;
    if (best == nullptr ||
        (whole == best_is_whole ? is_older(file.generation(), best->generation(), position.path)
                                : whole)) {
      best = &file;
      best_is_whole = whole;
    }
  }
  if (best == nullptr) return;
  match(*best, known);
  if (!best_is_whole) best->short_copy = prefix_of(best->entry.path, position.taken.length);
}

/// Matches by contents a file moved across file systems, which changes path and identity and
/// removes the original. A short match could be chance, but is accepted after a split, whose parts
/// often get copies.
void Matching::match_moved(Candidate& file, const std::vector<TrackedFile*>& missing) {
  if (rules_->options.new_input || missing.empty()) return;
  const std::optional<File> opened = open_if_exists(file.entry.path);
  if (!opened) return;
  for (TrackedFile* known : missing) {
    const InputPosition& position = known->position;
    const bool enough = position.imported || position.taken.length >= kFingerprintBytes;
    if (position.rows == 0 || (many_ && !enough) ||
        position.taken.length > file.entry.status.size || matched_.contains(known) ||
        !position.taken.starts(*opened)) {
      continue;
    }
    if (position.imported || (enough && !is_at_its_path(position))) {
      warnings_->insert(fmt::format("{} was taken for {}, {}, since it starts with its bytes",
                                    file.entry.name, position.path,
                                    position.imported ? "copied" : "moved"));
      match(file, *known);
      return;
    }
    file.starts_like = position.path;
  }
}

}  // namespace stillwell::detail
