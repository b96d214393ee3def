#include "io/files/opener.hpp"

#include <cerrno>
#include <ranges>

#include <fmt/format.h>

#include "state/keyed/recent_rejects.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail {

std::unique_ptr<FileReader> Opener::open(const FileEntry& entry, const InputPosition& at) const {
  FileStyle style = FileStyle::decode(at.style);
  style.add(options_->dialect, entry.name);
  try {
    auto reader = std::make_unique<FileReader>(entry.name, format_of(entry.name), std::move(style));
    reader->expect(*read_context_);
    if (reader->input().file().identity() == entry.status.identity()) return reader;
  } catch (const IoError& error) {
    if (error.code() != ENOENT) throw;
  }
  return nullptr;
}

std::unique_ptr<FileReader> Opener::open(const ReadTask& task) const {
  const InputPosition at = task.known != nullptr ? task.known->position : InputPosition{};
  std::unique_ptr<FileReader> reader = open(task.entry, at);
  if (!reader) return nullptr;
  reader->input().set_growing(!task.finished);
  const auto files = registry_->files() | std::views::reverse;
  const auto last = std::ranges::find_if(files, [&](const TrackedFile& known) {
    return known.position.input == listing_->key() && known.position.rows > 0;
  });
  if (last != files.end() && !listing_->is_folder_or_glob()) reader->inherit(last->position);
  if (task.head.length > 0 && reader->input().file_head(task.head.length) != task.head) {
    return nullptr;
  }
  if (reader->resume(at)) return reader;
  if (at.text.length == 0 && options_->dialect.encoding.empty()) return nullptr;

  // Discovery compares only bytes, so it cannot detect that the decoded text has changed.
  if (options_->new_input || options_->follow) {
    return open(ReadTask{task.entry, nullptr, {}, task.finished});
  }
  throw InputError(fmt::format(
      "{} no longer starts with the text of the {} that were read from it. If it is a new file, "
      "say so with --new-input (new_input=True), and all its rows will count. If it is "
      "not, and is UTF-16 with no byte order mark, give its --encoding",
      task.entry.name, counted(static_cast<std::uint64_t>(at.rows), "row")));
}

void Opener::check_columns(const ReadTask& task) const {
  const std::vector<std::string>& wanted =
      read_context_->values.empty() ? read_context_->reads : read_context_->values;
  if (wanted.empty() || (task.known != nullptr && task.known->position.rows > 0)) return;
  const std::unique_ptr<FileReader> reader = open(task);
  // A JSON field may first appear on any line, so only a finished file can be checked.
  if (!reader || (reader->format() == Format::Jsonl && !task.finished)) return;
  const std::vector<std::string>* const own = reader->columns(ReadContext::reading(wanted));
  if (own == nullptr || std::ranges::find_first_of(*own, wanted) != own->end()) return;
  throw InputError(fmt::format("{} has none of the columns that the job reads: {}", task.entry.name,
                               unknown_name("column", wanted.front(), *own)));
}

bool Opener::is_output(const std::string& path) const try {
  FileReader reader{path, format_from_path(path), {}};
  const std::vector<std::string>* const own = reader.columns({});
  return own == nullptr || *own == reject_columns() ||
         std::ranges::find_first_of(*own, read_context_->adds) != own->end();
} catch (const InputError&) {
  return false;
}

void Opener::find_original(ReadTask& task) const {
  const std::optional<std::string> path = decompressed_name(task.entry.path);
  if (task.known != nullptr || !path || File::status(*path)) return;
  for (TrackedFile& known : registry_->files()) {
    InputPosition at = known.position;
    if (at.path != *path || at.rows == 0 || at.replaced) continue;
    if (at.text.length == 0) at.text = at.taken;
    const std::unique_ptr<FileReader> reader = open(task.entry, at);
    if (!reader || !reader->resume(at)) continue;
    at.path = task.entry.path;
    at.identity = task.entry.status.identity();
    reader->advance(at, 0);
    registry_->update(known, std::move(at));
    task.known = &known;
    return;
  }
}

}  // namespace stillwell::detail
