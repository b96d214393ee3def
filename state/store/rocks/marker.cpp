#include "state/store/rocks/marker.hpp"

#include <charconv>
#include <string>

#include <fcntl.h>
#include <unistd.h>

#include <fmt/format.h>

#include "core/data/checksum.hpp"
#include "stillwell/core/error.hpp"

namespace stillwell::detail::rocks {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t kFormat = 1;
constexpr const char* kName = "STILLWELL";
constexpr const char* kUnfinishedName = "STILLWELL.new";

/// The marker's text has a fixed length and fits in one sector, so it can be overwritten in place.
std::string render(std::uint64_t commit) {
  const std::string text =
      fmt::format("stillwell store\nformat {}\ncommit {:020}\n", kFormat, commit);
  return fmt::format("{}checksum {:016x}\n", text, hash_bytes(text));
}

std::uint64_t number_after(std::string_view label, std::string_view text) {
  std::uint64_t number = 0;
  if (const std::size_t at = text.find(label); at != std::string_view::npos) {
    std::from_chars(text.data() + at + label.size(), text.data() + text.size(), number);
  }
  return number;
}

void make_folder(const fs::path& folder) {
  if (fs::exists(folder)) return;
  make_folder(folder.parent_path());
  File::make_folder(folder);
}

/// Syncs the directory entries on the path: a killed run may have created them without syncing.
void sync_ancestors(const fs::path& file) {
  for (fs::path path = fs::canonical(file); path.has_relative_path(); path = path.parent_path()) {
    // We cannot have created an entry in a folder that we cannot write to.
    if (::access(path.parent_path().c_str(), R_OK | W_OK) != 0) return;
    try {
      File::sync_name(path);
    } catch (const IoError& error) {
      if (error.code() != EINVAL) throw;  // Some file systems cannot sync a folder.
    }
  }
}

File locked(const fs::path& path, int flags) {
  File file{path, flags};
  if (!file.try_lock()) {
    throw StoreError(fmt::format("store {} is in use: it has one writer at a time",
                                 path.parent_path().string()));
  }
  return file;
}

/// If several processes race to create the marker, the first to get the lock writes it.
void write_first_marker(const fs::path& folder) {
  const File fresh = locked(folder / kUnfinishedName, O_WRONLY | O_CREAT);
  if (File::status(folder / kName)) return;
  fresh.truncate(0);
  fresh.write(render(0));
  fresh.sync();
  File::rename(folder / kUnfinishedName, folder / kName);
  fresh.unlock();
}

void check_empty(const fs::path& folder) {
  for (const fs::directory_entry& entry : fs::directory_iterator{folder}) {
    const fs::path name = entry.path().filename();
    if (name == kUnfinishedName || name == "lost+found" || File::status(folder / kName)) continue;
    throw StoreError(fmt::format("{} is not a store: it has no {} file, and is not empty",
                                 folder.string(), kName));
  }
}

[[noreturn]] void refuse_folder(const fs::path& folder, const fs::filesystem_error& error) {
  throw IoError(fmt::format("cannot make store {}: {}", folder.string(), error.code().message()),
                error.code().value());
}

File open_marker(const fs::path& folder) {
  make_folder(fs::absolute(folder));
  if (!File::status(folder / kName)) {
    check_empty(folder);
    write_first_marker(folder);
  }
  File file = locked(folder / kName, O_WRONLY);
  if (Marker::read(folder) == 0) sync_ancestors(folder / kName);
  return file;
}

}  // namespace

Marker::Marker(const fs::path& folder) try : file_(open_marker(folder)) {
} catch (const fs::filesystem_error& error) {
  refuse_folder(folder, error);
}

void Marker::check_creatable(const fs::path& folder) try {
  fs::path created = fs::absolute(folder) / kName;
  while (!fs::exists(created.parent_path())) created = created.parent_path();
  if (fs::exists(folder)) check_empty(folder);
  File::check_writable(created);
} catch (const fs::filesystem_error& error) {
  refuse_folder(folder, error);
}

// Closing is not enough: a forked child may still have the descriptor.
Marker::~Marker() { file_.unlock(); }

bool Marker::is_in(const fs::path& path) {
  const auto status = File::status(path);
  return status && status->folder && File::status(path / kName);
}

std::uint64_t Marker::read(const fs::path& folder) {
  if (!File::status(folder / kName)) {
    throw StoreError(fmt::format("there is no store at {}", folder.string()));
  }
  const File file{folder / kName, O_RDONLY};
  // A read that overlaps the writer's `record` may be torn, but not several in a row.
  for (int attempt = 0; attempt < 5; ++attempt) {
    const std::string text = file.read_at(0, 512);
    if (const std::uint64_t format = number_after("\nformat ", text); format > kFormat) {
      throw StoreError(fmt::format("store {} has format {}, and this release reads up to format {}",
                                   folder.string(), format, kFormat));
    }
    const std::uint64_t commit = number_after("\ncommit ", text);
    if (text == render(commit)) return commit;
  }
  throw StoreError(fmt::format("store {}: the file {} is damaged", folder.string(), kName));
}

void Marker::record(std::uint64_t commit) const {
  file_.seek(0);
  file_.write(render(commit));
}

}  // namespace stillwell::detail::rocks
