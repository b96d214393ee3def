#include "io/reading/file_names.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <filesystem>
#include <tuple>

#include <fmt/format.h>

namespace stillwell::detail {
namespace {

constexpr std::string_view kSeparators = ".-_";
constexpr std::string_view kDigits = "0123456789";

/// The rotation count in a suffix (2 for `.2`), or 0 if the suffix is not a count.
int rotations_ago(std::string_view suffix) {
  const bool counts = suffix.size() >= 2 && suffix.size() <= 4 && suffix[1] != '0' &&
                      suffix.find_first_not_of(kDigits, 1) == std::string_view::npos;
  return counts ? std::stoi(std::string{suffix.substr(1)}) : 0;
}

}  // namespace

bool is_rotation_suffix(std::string_view suffix) {
  return suffix.find_first_of(kSeparators) == 0 && suffix.find_first_of(kDigits) == 1 &&
         suffix.find_first_not_of("0123456789.-_:TZ") == std::string_view::npos;
}

std::optional<std::string> rotated_from(const std::string& path,
                                        const std::set<std::string>& live) {
  for (std::size_t at = path.size(); at > 0 && path[at - 1] != '/'; --at) {
    if (!is_rotation_suffix(std::string_view{path}.substr(at))) continue;
    if (const auto found = live.find(path.substr(0, at)); found != live.end()) return *found;
  }
  return std::nullopt;
}

bool is_named_after(const std::string& path, const std::string& original) {
  const std::size_t dot = original.find_last_of("./");
  const bool has_ending = dot != std::string::npos && original[dot] == '.';
  const std::string_view stem{original.data(), has_ending ? dot : original.size()};
  return path != original && path.starts_with(stem) &&
         path.find_first_of(kSeparators, stem.size()) == stem.size();
}

bool may_be_rotation_of(const std::string& path, const std::string& original) {
  if (!is_named_after(path, original)) return false;
  const std::string ending = std::filesystem::path{original}.extension();
  std::string suffix =
      decompressed_name(path).value_or(path).substr(original.size() - ending.size());
  for (const std::string_view archive : {".xz", ".bz2", ".lz4", ".zip"}) {
    if (suffix.ends_with(archive)) suffix.resize(suffix.size() - archive.size());
  }
  const std::size_t at = suffix.find(ending);
  return at != std::string::npos && is_rotation_suffix(suffix.erase(at, ending.size()));
}

bool differ_only_in_digits(std::string a, std::string b) {
  const auto is_digit = [](char c) { return kDigits.find(c) != std::string_view::npos; };
  std::erase_if(a, is_digit);
  std::erase_if(b, is_digit);
  return a == b;
}

bool natural_less(const std::string& a, const std::string& b) {
  return ::strverscmp(a.c_str(), b.c_str()) < 0;
}

bool is_older(const Generation& a, const Generation& b, std::string_view live) {
  const auto rank = [&](const Generation& file) {
    const int ago = file.path.starts_with(live) ? rotations_ago(file.path.substr(live.size())) : 0;
    return std::tuple{file.modified, file.path == live, -ago, file.path};
  };
  return rank(a) < rank(b);
}

std::string part_name(std::uint64_t number, std::string_view ending) {
  return fmt::format("part-{:010}.{}", number, ending);
}

std::optional<std::uint64_t> part_number(const std::string& path) {
  const std::string name = std::filesystem::path{path}.filename();
  const std::size_t digits = std::min(name.find_first_of(kDigits), name.size());
  std::uint64_t number = 0;
  std::from_chars(name.data() + digits, name.data() + name.size(), number);
  for (const std::string_view ending : {"csv", "tsv", "jsonl", "parquet", "arrow"}) {
    if (name.ends_with(ending) && name == part_name(number, ending)) return number;
  }
  return std::nullopt;
}

std::optional<std::string> decompressed_name(const std::string& path) {
  for (const std::string_view ending : {".gz", ".GZ", ".zst", ".zstd"}) {
    if (path.ends_with(ending)) return path.substr(0, path.size() - ending.size());
  }
  return std::nullopt;
}

std::optional<Format> format_from_extension(std::string ending, const std::string& path) {
  constexpr std::array<std::string_view, 5> kNotText{".bz2", ".xz", ".zip", ".xls", ".xlsx"};
  // A rotated file may end in `.csv-20260101`.
  if (const std::size_t dash = ending.find_first_of("-_");
      dash != std::string::npos && is_rotation_suffix(std::string_view{ending}.substr(dash))) {
    ending.resize(dash);
  }
  for (char& c : ending) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  if (ending == ".csv") return Format::Csv;
  if (ending == ".tsv") return Format::Tsv;
  if (ending == ".jsonl" || ending == ".ndjson" || ending == ".json") return Format::Jsonl;
  if (ending == ".parquet" || ending == ".parq" || ending == ".pq") return Format::Parquet;
  if (ending == ".arrow" || ending == ".arrows" || ending == ".feather" || ending == ".ipc") {
    return Format::Arrow;
  }
  if (std::ranges::count(kNotText, ending) > 0) {
    throw UsageError(
        fmt::format("{}: a file must be CSV, TSV or JSON Lines, plain or in gzip or zstd, or "
                    "Parquet or Arrow, not {}",
                    path, ending));
  }
  return std::nullopt;
}

std::optional<Format> format_from_path(const std::string& path) {
  // Skip unrecognised extensions, as in the rotated file `in.csv.1`.
  for (auto name = std::filesystem::path{path}.filename(); name.has_extension();
       name = name.stem()) {
    if (const auto format = format_from_extension(name.extension(), path)) return format;
  }
  return std::nullopt;
}

}  // namespace stillwell::detail
