#include "io/columnar/dataset.hpp"

#include <algorithm>
#include <filesystem>

#include <fmt/format.h>

#include "io/formats/codec.hpp"
#include "io/reading/file_names.hpp"
#include "io/reading/file_position.hpp"
#include "state/format/escapes.hpp"
#include "state/store/location.hpp"

namespace stillwell::detail {
namespace {

/// Writers keep their markers and unfinished work under such names, as `_SUCCESS` and `_temporary`.
bool is_hidden_entry(const std::filesystem::path& path) {
  const std::string name = path.filename();
  return name.starts_with('.') || (name.starts_with('_') && name.find('=') == std::string::npos);
}

std::optional<Format> format_by_ending(const std::filesystem::path& path) try {
  return format_from_extension(path.extension(), path);
} catch (const UsageError&) {
  return std::nullopt;
}

/// The kind of table that a folder is, or null.
const char* table_kind(const std::filesystem::path& folder) {
  if (File::status(folder / "_delta_log")) return "a Delta Lake";
  const auto is_iceberg = [](const std::string& name) { return name.ends_with(".metadata.json"); };
  return std::ranges::any_of(folder_entries(folder / "metadata"), is_iceberg) ? "an Iceberg"
                                                                              : nullptr;
}

}  // namespace

std::string full_folder_path(const std::string& path) {
  return std::filesystem::path{full_path(path)} / "";
}

OutputPaths::OutputPaths(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) paths_.insert(full_folder_path(path));
}

bool OutputPaths::contains(const std::string& file) const {
  return paths_.contains(file + '/') || (part_number(file) && paths_.contains(folder_of(file)));
}

std::optional<Format> columnar_format_by_content(const std::string& path) {
  const std::optional<File> file = open_if_exists(path);
  const std::string head = file ? file->read_at(0, 8) : "";
  // A header such as `PAR1,PAR2` goes on with text, and a Parquet file with a control character.
  const bool has_control = std::ranges::any_of(
      head, [](char c) { return c >= 0 && c < ' ' && c != '\t' && c != '\n' && c != '\r'; });
  if (!has_control) return std::nullopt;
  if (head.starts_with("PAR1") || head.starts_with("PARE")) return Format::Parquet;
  if (head.starts_with("ARROW1") || head.starts_with("\xFF\xFF\xFF\xFF")) return Format::Arrow;
  return std::nullopt;
}

std::vector<FileEntry> Dataset::files(std::set<std::string>& warnings) const {
  const std::string& input = listing_.name();
  const std::optional<FileStatus> status = File::status(input);
  if (status && status->regular) return {{input, full_path(input), *status}};
  const std::size_t fixed = status ? input.size() : input.find_first_of("*?[");
  const std::size_t root = status ? fixed : folder_of(input.substr(0, fixed)).size();
  std::vector<FileEntry> found;
  for (const std::string& name : status ? folder_entries(input) : glob_matches(input)) {
    if (std::ranges::none_of(std::filesystem::path{name.substr(root)}, is_hidden_entry)) {
      add(name, 0, found, warnings);
    }
  }
  std::ranges::sort(found, natural_less, &FileEntry::name);
  // A glob may match both a folder and its files, and links may lead to one file twice.
  std::set<std::string> seen;
  std::erase_if(found, [&](const FileEntry& entry) { return !seen.insert(entry.path).second; });
  return found;
}

void Dataset::check_no_table(const std::vector<FileEntry>& files) const {
  const std::string& input = listing_.name();
  if (!File::status(input).value_or(FileStatus{}).folder) return;
  std::set<std::string> seen;
  for (const FileEntry& file : files) {
    for (std::size_t slash = file.name.find('/', input.size() - 1); slash != std::string::npos;
         slash = file.name.find('/', slash + 1)) {
      const std::string folder = file.name.substr(0, slash + 1);
      const char* const kind = seen.insert(folder).second ? table_kind(folder) : nullptr;
      if (kind == nullptr) continue;
      throw UsageError(fmt::format(
          "{} is {} table, whose files may have rows that it has deleted or replaced. Export the "
          "table to Parquet, or give a glob of the files to read",
          folder, kind));
    }
  }
}

void Dataset::add(const std::string& name, int depth, std::vector<FileEntry>& found,
                  std::set<std::string>& warnings) const {
  constexpr int kDeepest = 32;  // Ends a cycle of links.
  const FileStatus status = File::status(name).value_or(FileStatus{});
  if (status.folder && depth < kDeepest && !is_store_folder(name)) {
    for (const std::string& entry : folder_entries(name)) {
      if (!is_hidden_entry(entry)) add(entry, depth + 1, found, warnings);
    }
  }
  if (!status.regular) return;
  const std::optional<Format> named = format_by_ending(name);
  const bool by_content = any_ending_ || !std::filesystem::path{name}.has_extension();
  if (named ? is_columnar(*named) : by_content && columnar_format_by_content(name)) {
    found.push_back({name, full_path(name), status});
  } else if (!named) {
    warnings.insert(name + " was skipped: it is not named as a Parquet or Arrow file");
  }
}

std::vector<Partition> Dataset::partitions(const std::string& name) const {
  const std::string& input = listing_.name();
  const std::string fixed =
      File::status(input) ? input : folder_of(input.substr(0, input.find_first_of("*?[")));
  std::vector<Partition> found;
  for (const std::string step : std::filesystem::path{name.substr(fixed.size())}.parent_path()) {
    const std::size_t equals = step.find('=');
    if (equals == 0 || equals == std::string::npos) continue;
    const auto decoded = [](const std::string& text) {
      return json::percent_decode(text).value_or(text);
    };
    Partition& partition = found.emplace_back(Partition{decoded(step.substr(0, equals)), {}});
    const std::string value = step.substr(equals + 1);
    if (value != "__HIVE_DEFAULT_PARTITION__" && value != "NULL") partition.value = decoded(value);
  }
  return found;
}

}  // namespace stillwell::detail
