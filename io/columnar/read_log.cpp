#include "io/columnar/read_log.hpp"

#include <utility>

#include <fmt/format.h>

#include "io/reading/file_position.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail {
namespace {

constexpr std::string_view kColumnarPrefix = "columnar:";

}  // namespace

ReadLog::ReadLog(const Positions& positions) {
  for (const auto& [name, value] : positions.all()) {
    if (!name.starts_with(kColumnarPrefix) || value["rows"].is_null()) continue;
    record(
        name.substr(kColumnarPrefix.size()),
        {value["identity"].as_string(),
         {static_cast<std::uint64_t>(value["size"].as_integer()), value["fingerprint"].as_string()},
         value["rows"].as_integer(),
         value["finished"].as_bool()});
  }
  changed_.clear();
}

void ReadLog::follow_move(const std::string& path, const Entry& fresh, bool is_new_input) {
  const auto own = by_path_.find(path);
  if (own != by_path_.end() && own->second.content == fresh.content) return;
  const auto [first, last] = paths_by_fingerprint_.equal_range(fresh.content.fingerprint);
  for (auto at = first; at != last; ++at) {
    const std::string earlier = at->second;
    const auto known = by_path_.find(earlier);
    if (known == by_path_.end() || known->second.content != fresh.content) continue;
    // A copy is new input, and so are a few bytes that another file once had by chance.
    const bool is_moved =
        !is_new_input && fresh.content.length >= kFingerprintBytes && !File::status(earlier);
    if (known->second.identity != fresh.identity && !is_moved) continue;
    Entry entry = known->second;
    entry.identity = fresh.identity;
    // The file that had this path may have been renamed too.
    if (own != by_path_.end()) record(path + '#' + own->second.content.fingerprint, own->second);
    if (!has_prefix(earlier, fresh.content)) {
      by_path_.erase(known);
      changed_.insert(earlier);
    }
    record(path, entry);
    return;
  }
}

ReadLog::Entry ReadLog::find(const FileEntry& file, const Entry& fresh, bool is_new_input) const {
  const auto own = by_path_.find(file.path);
  if (own != by_path_.end() && own->second.content == fresh.content) return own->second;
  if (own == by_path_.end() || own->second.rows == 0 || is_new_input) return fresh;
  throw InputError(fmt::format(
      "{} has changed since {} of it were read. If it is a new file, say so with --new-input "
      "(new_input=True), and all its rows will count",
      file.name, counted(static_cast<std::uint64_t>(own->second.rows), "row")));
}

void ReadLog::record(const std::string& path, const Entry& entry) {
  Entry& known = by_path_[path];
  if (known.content != entry.content)
    paths_by_fingerprint_.emplace(entry.content.fingerprint, path);
  known = entry;
  changed_.insert(path);
}

void ReadLog::mark(Positions& positions) {
  for (const std::string& path : std::exchange(changed_, {})) {
    Value value = Value::object({});
    if (const auto found = by_path_.find(path); found != by_path_.end()) {
      const Entry& entry = found->second;
      value = Value::object({{"identity", entry.identity},
                             {"size", entry.content.length},
                             {"fingerprint", entry.content.fingerprint},
                             {"rows", entry.rows},
                             {"finished", entry.finished}});
    }
    positions.set(std::string{kColumnarPrefix} + path, value);
  }
}

}  // namespace stillwell::detail
