#include "io/opener.hpp"

#include <cerrno>
#include <ranges>

#include <fmt/format.h>

#include "stillwell/core/text.hpp"

namespace stillwell::detail {

std::unique_ptr<FileReader> Opener::open(const Entry& entry, const InputPosition& at) const {
  FileStyle style = FileStyle::decode(at.style);
  style.add(options_->dialect, entry.name);
  try {
    auto reader = std::make_unique<FileReader>(entry.name, format_of(entry.name), std::move(style));
    reader->expect(*demand_);
    if (reader->input().file().identity() == entry.status.identity()) return reader;
  } catch (const IoError& error) {
    if (error.code() != ENOENT) throw;
  }
  return nullptr;
}

std::unique_ptr<FileReader> Opener::open(const Entry& entry) const { return open(entry, {}); }

std::unique_ptr<FileReader> Opener::open(const Task& task) const {
  const InputPosition at = task.known != nullptr ? task.known->position : InputPosition{};
  std::unique_ptr<FileReader> reader = open(task.entry, at);
  if (!reader) return nullptr;
  reader->input().set_growing(!task.finished);
  const auto files = ledger_->files() | std::views::reverse;
  const auto last = std::ranges::find_if(files, [&](const Known& known) {
    return known.position.input == listing_->key() && known.position.rows > 0;
  });
  if (last != files.end() && !listing_->is_many()) reader->inherit(last->position);
  if (task.head.length > 0 && reader->input().file_head(task.head.length) != task.head) {
    return nullptr;
  }
  if (reader->resume(at)) return reader;
  if (at.text.length == 0 && options_->dialect.encoding.empty()) return nullptr;

  // A survey sees only bytes, and so cannot tell that the text in them is another.
  if (options_->new_input || options_->follow) {
    return open(Task{task.entry, nullptr, {}, task.finished});
  }
  throw InputError(fmt::format(
      "{} no longer starts with the text of the {} that were read from it. If it is a new file, "
      "say so with --new-input (new_input=True), and all its rows will count",
      task.entry.name, counted(static_cast<std::uint64_t>(at.rows), "row")));
}

void Opener::find_original(Task& task) const {
  const std::optional<std::string> path = unpacked_name(task.entry.path);
  if (task.known != nullptr || !path || File::status(*path)) return;
  for (Known& known : ledger_->files()) {
    InputPosition at = known.position;
    if (at.path != *path || at.rows == 0 || at.replaced) continue;
    if (at.text.length == 0) at.text = at.taken;
    const std::unique_ptr<FileReader> reader = open(task.entry, at);
    if (!reader || !reader->resume(at)) continue;
    at.path = task.entry.path;
    at.identity = task.entry.status.identity();
    reader->advance(at, 0);
    ledger_->update(known, std::move(at));
    task.known = &known;
    return;
  }
}

}  // namespace stillwell::detail
