#include "io/tracking/discovery.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <tuple>
#include <utility>

#include <fmt/format.h>

#include "io/decode/text_input.hpp"
#include "io/tracking/matching.hpp"

namespace stillwell::detail {
namespace {

/// Decides which unknown files are new input, updates the registry, and then orders the files.
class Discovery {
 public:
  /// Inspects the files without changing the registry.
  Discovery(const Listing& listing, FileRegistry& registry, const DiscoveryRules& rules)
      : listing_(&listing),
        registry_(&registry),
        rules_(&rules),
        found_(listing, registry, rules, warnings_) {
    pick_new_files();
  }

  /// False if a concurrent rotation may have caused a file to be missed or misidentified.
  bool is_consistent() {
    const auto is_new_input = [&](const Candidate& file) {
      return file.known == nullptr ? file.listed || file.is_new : awaits_first_row(file);
    };
    const auto is_missed = [&](const TrackedFile* known) {
      return found_.is_wanted(known->position) && !known->position.replaced;
    };
    if (std::ranges::none_of(found_.files(), is_new_input) &&
        std::ranges::none_of(found_.unmatched(), is_missed)) {
      return true;
    }
    return !changed_during_scan_ && found_.is_current();
  }

  ReadPlan finish(std::set<std::string>& warnings) {
    check_rotations();
    ReadPlan plan{.transient_warnings = std::move(transient_warnings_)};
    for (TrackedFile* known : found_.unmatched()) handle_missing(*known, plan);
    for (Candidate& file : found_.files()) {
      if (file.known != nullptr && (file.listed || found_.is_wanted(file.known->position))) {
        update_location(file);
        if (!file.foreign) plan.present.push_back(file);
        pending_.push_back(&file);
      } else if (file.is_new) {
        pending_.push_back(&file);
      }
    }
    schedule(plan);
    warnings.merge(warnings_);
    return plan;
  }

 private:
  void pick_new_files() {
    for (Candidate& file : found_.files()) {
      // Skip an empty file, because its writer may still be writing the previous file.
      const bool has_data = file.entry.status.size > 0 || !found_.rotates();
      file.is_new = file.known == nullptr && has_data && (file.listed || was_rotated_unseen(file));
      if (file.is_new || awaits_first_row(file)) {
        file.head = prefix_of(file.entry.path, kFingerprintBytes);
      }
    }
    for (Candidate& file : found_.files()) {
      if (!file.is_new) continue;
      if (rules_->options.keep_open && awaits_truncation(file)) {
        file.is_new = false;
        transient_warnings_.push_back(
            file.entry.name +
            " is not read yet, because it is only a copy of the file that it is named after");
      } else if (!file.starts_like.empty()) {
        warnings_.insert(
            fmt::format("{} starts as {} did, but is another file, so all its rows counted as new",
                        file.entry.name, file.starts_like));
      }
    }
  }

  [[nodiscard]] bool awaits_first_row(const Candidate& file) const {
    return file.known != nullptr && file.known->position.rows == 0 &&
           (file.listed || found_.is_wanted(file.known->position));
  }

  /// Whether the file was created and rotated away after the last known file had the live path.
  [[nodiscard]] bool was_rotated_unseen(const Candidate& file) const {
    if (!found_.rotates() || !file.is_rotation()) return false;
    for (const TrackedFile& known : registry_->files() | std::views::reverse) {
      const InputPosition& last = known.position;
      const bool related = last.path == file.live || last.input == file.live ||
                           rotated_from(last.path, found_.live_paths()) == file.live;
      if (!related) continue;
      const Candidate* const now = found_.file_of(&known);
      const std::string& path = now == nullptr ? last.path : now->entry.path;
      // While the known file is still at the live path, only a copy of it can be a rotation.
      const bool in_place = now != nullptr && path == file.live;
      return is_older({last.modified, path}, file.generation(), file.live) &&
             (!in_place || has_prefix(file.entry.path, last.taken));
    }
    return false;
  }

  /// Whether `copy` duplicates a live file not yet truncated. Reading both would repeat rows.
  bool awaits_truncation(const Candidate& copy) {
    const FileStatus& status = copy.entry.status;
    return std::ranges::any_of(found_.files(), [&](const Candidate& original) {
      if (!original.listed || original.is_rotation() || !copy.may_be_copy_of(original)) {
        return false;
      }
      if (has_prefix(original.entry.path, prefix_of(copy.entry.path, status.size))) return true;
      const Prefix& seen =
          original.known != nullptr ? original.known->position.taken : original.head;
      changed_during_scan_ |= !has_prefix(original.entry.path, seen);
      return false;
    });
  }

  /// Runs before a new live file is read. Throws if one of its rotations has unread rows that would
  /// be skipped, because the rotation is compressed or is not named as the live file plus a suffix.
  void check_rotations() {
    if (!found_.rotates() || rules_->options.new_input) return;
    std::vector<const Candidate*> unread;
    for (const Candidate& file : found_.files()) {
      if (file.known == nullptr && !file.listed && !file.is_new && file.entry.status.size > 0) {
        unread.push_back(&file);
      }
    }
    // A known file's new name reveals the logger's naming scheme.
    std::map<std::string, std::string> renamed;
    for (const Candidate& file : found_.files()) {
      if (file.known != nullptr && file.known->position.path != file.entry.path) {
        renamed[file.known->position.path] = file.entry.path;
      }
    }
    for (const Candidate& live : found_.files()) {
      if (!live.is_new || !live.listed) continue;
      const auto example = renamed.find(live.entry.path);
      for (const Candidate* file : unread) {
        const bool is_rotation =
            may_be_rotation_of(file->entry.path, live.entry.path) ||
            (example != renamed.end() && differ_only_in_digits(file->entry.path, example->second));
        if (!is_rotation || !has_new_rows(*file, live)) continue;
        throw InputError(fmt::format(
            "{0} looks like a rotation of {1}, with rows that have not been read. Run the job with "
            "--input on each rotated file, oldest first, and then on {1}. If its rows are not "
            "wanted, move it away or give --new-input",
            file->entry.name, live.entry.name));
      }
    }
  }

  [[nodiscard]] bool has_new_rows(const Candidate& file, const Candidate& live) const {
    const auto is_of_live = [&](const TrackedFile& known) {
      const InputPosition& position = known.position;
      return position.path == live.entry.path || may_be_rotation_of(position.path, live.entry.path);
    };
    auto earlier = registry_->files() | std::views::reverse | std::views::filter(is_of_live);
    if (earlier.empty()) return found_.is_folder_or_glob();
    const Candidate* const last = found_.file_of(&earlier.front());
    const std::int64_t since =
        last != nullptr ? last->entry.status.modified : earlier.front().position.modified;
    if (file.entry.status.modified < since) return false;

    // The file may be a compressed version of a known file.
    TextInput text{file.entry.path, rules_->options.dialect.encoding};
    text.set_growing(true);  // The compressor may still be writing the file.
    for (const TrackedFile& known : earlier) {
      const InputPosition& position = known.position;
      const Prefix& taken = position.text.length > 0 ? position.text : position.taken;
      if (position.rows == 0 || found_.file_of(&known) != nullptr) continue;
      text.replay({position.lead.length});
      if (text.place().offset < position.lead.length) return false;
      if (text.prefix(position.lead.length) != position.lead) continue;
      if (&known == rules_->open_file) return false;
      text.replay({taken.length});
      if (text.place().offset < taken.length) return false;
      if (text.prefix(taken.length) != taken) continue;
      return text.skip_blank_lines() || (text.fill() && text.skip_blank_lines());
    }
    return true;
  }

  /// Whether this run has been following the file and has read every byte that it saw.
  [[nodiscard]] bool was_read_to_its_end(const TrackedFile& known) const {
    return rules_->is_rescan &&
           known.verified.size <= std::max(known.seen, known.position.taken.length);
  }

  /// Records a known file that was not found, and warns or throws if rows may have been lost.
  void handle_missing(TrackedFile& known, ReadPlan& plan) {
    InputPosition position = known.position;
    const bool was_cut = found_.with_identity(position.identity) != nullptr;
    if (&known == rules_->open_file && !was_cut) return;

    const Candidate* const next = position.replaced ? nullptr : found_.at_path(position.path);
    if (next != nullptr && next->listed && next->known == nullptr && !next->is_rotation()) {
      if (rules_->options.follow && (rules_->options.new_input || was_read_to_its_end(known))) {
        warnings_.insert(fmt::format("{} was cut or replaced after its line {}, and is read anew",
                                     next->entry.name, position.line - 1));
        position.replaced = true;
        if (was_cut) position.identity.clear();
      } else if (!rules_->options.new_input) {
        throw InputError(fmt::format(
            "{} no longer has the {} bytes that were read from it. If it is a new "
            "file, say so with --new-input (new_input=True), and all its rows will count",
            next->entry.name, position.taken.length));
      }
      plan.renewed = rules_->options.new_input;
    }
    if (position.tail && found_.is_wanted(known.position)) {
      warnings_.insert(fmt::format(
          "{} is gone, and with it the unfinished line that was waiting there", position.path));
      position.tail = false;
    }
    registry_->update(known, std::move(position));
  }

  void update_location(Candidate& file) {
    TrackedFile& known = *file.known;
    InputPosition position = known.position;
    file.foreign = !file.listed && !found_.is_own(position);
    if (!file.foreign && found_.rotates()) position.input = listing_->key();
    if (file.short_copy) {
      warnings_.insert(
          fmt::format("{} was written to between its copy and its cut, so rows from its line {} on "
                      "may have been lost",
                      position.path, position.line));
      position.taken = *file.short_copy;
      position.tail = false;
    }
    if (position.identity != file.identity) known.seen = position.taken.length;
    if (file.is_rotation()) position.rotated_from = file.live;
    position.path = file.entry.path;
    position.identity = file.identity;
    position.replaced = position.imported = false;
    known.verified = file.entry.status;
    registry_->update(known, std::move(position));
  }

  static bool comes_before(const Candidate& a, const Candidate& b) {
    const auto rank = [&](const Candidate& file) {
      const bool begun = file.known != nullptr && (file.foreign || file.known->position.rows > 0);
      return std::tuple{!begun, !file.foreign, begun && file.listed};
    };
    if (const auto order = rank(a) <=> rank(b); std::is_neq(order)) return std::is_lt(order);
    if (a.sort_name != b.sort_name) return natural_less(a.sort_name, b.sort_name);
    const auto is_live = [](const Candidate& file) { return file.listed && !file.is_rotation(); };
    if (is_live(a) != is_live(b)) return is_live(b);
    return is_older(a.generation(), b.generation(), a.live);
  }

  void schedule(ReadPlan& plan) {
    for (Candidate* file : pending_) {
      const std::string& name = file->entry.name;
      const std::size_t suffix = std::min(name.size(), file->entry.path.size() - file->live.size());
      if (found_.is_folder_or_glob()) file->sort_name = name.substr(0, name.size() - suffix);
    }
    std::ranges::sort(pending_, [](const auto* a, const auto* b) { return comes_before(*a, *b); });
    std::set<std::string> logs;
    for (const Candidate* file : pending_) {
      if (found_.is_folder_or_glob() && file->is_rotation()) logs.insert(file->live);
    }
    // A new file finishes files with earlier names, but a rotation finishes only its own log.
    bool any_followed = false;
    std::string last_new;
    std::set<std::string> followed;
    for (Candidate* file : pending_ | std::views::reverse) {
      file->finished = !rules_->options.keep_open || natural_less(file->entry.name, last_new) ||
                       followed.contains(file->live) || (file->foreign && any_followed);
      if (file->is_new) {
        any_followed = true;
        if (!logs.contains(file->live)) {
          last_new = std::max(last_new, file->entry.name, natural_less);
        }
        followed.insert(file->live);
      }
      const TrackedFile* const known = file->known;
      if (known != nullptr && known == rules_->open_file) continue;
      const bool ends_tail = known != nullptr && known->position.tail && file->finished;
      const bool unread = known == nullptr || known->seen != file->entry.status.size;
      if (ends_tail || (unread && !file->foreign)) plan.tasks.push_front(*file);
    }
    const Candidate* const open = found_.file_of(rules_->open_file);
    plan.open_file_finished = open == nullptr ? any_followed : open->finished;
  }

  const Listing* listing_;
  FileRegistry* registry_;
  const DiscoveryRules* rules_;
  std::set<std::string> warnings_;
  Matching found_;
  std::vector<Candidate*> pending_;
  std::vector<std::string> transient_warnings_;
  bool changed_during_scan_ = false;
};

}  // namespace

ReadPlan discover_files(const Listing& listing, FileRegistry& registry, const DiscoveryRules& rules,
                        std::set<std::string>& warnings) {
  // Limit the retries: a folder that constantly receives files never gives a stable listing.
  constexpr int kAttempts = 8;
  for (int attempt = 1;; ++attempt) {
    Discovery discovery{listing, registry, rules};
    if (attempt == kAttempts || discovery.is_consistent()) return discovery.finish(warnings);
  }
}

}  // namespace stillwell::detail
