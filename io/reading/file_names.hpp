#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "stillwell/io/files.hpp"

// File name conventions: rotation suffixes and format extensions.

namespace stillwell::detail {

/// Whether `suffix` is a separator followed by a number or a date, such as `.1` or `-2026-01-31`.
bool is_rotation_suffix(std::string_view suffix);

/// Returns the path in `live` that equals `path` without a rotation suffix, if any.
std::optional<std::string> rotated_from(const std::string& path, const std::set<std::string>& live);

/// Whether `path` could name a copy of `original`. This is looser than a rotated name: `app-1.csv`
/// and `app.csv.old` are both named after `app.csv`.
bool is_named_after(const std::string& path, const std::string& original);

/// Whether `path` is `original` with a number or a date added in any common logger style. For
/// `app.csv`: `app.csv.1`, `app.1.csv`, `app-2026-01-31.csv` and `app.csv.2.gz`.
bool may_be_rotation_of(const std::string& path, const std::string& original);

bool differ_only_in_digits(std::string a, std::string b);

/// Natural sort order, in which `part2` precedes `part10`.
bool natural_less(const std::string& a, const std::string& b);

/// A current or rotated file of one live path.
struct Generation {
  std::int64_t modified = 0;
  std::string_view path;
};

/// Compares modification times. Names break ties: small numbers count back from the live file, and
/// dates count forward.
bool is_older(const Generation& a, const Generation& b, std::string_view live);

/// The file name of a part of a folder output. The names sort as their numbers do.
std::string part_name(std::uint64_t number, std::string_view ending);
/// The number in a path whose file is named as a part is.
std::optional<std::uint64_t> part_number(const std::string& path);

/// The path without its `.gz` or `.zst` extension, or nullopt if it has neither.
std::optional<std::string> decompressed_name(const std::string& path);
/// The format of an extension such as `.csv`, if any. Throws `UsageError`, naming `path`, for an
/// unsupported binary format.
std::optional<Format> format_from_extension(std::string ending, const std::string& path);
/// Like `format_from_extension`, for the last recognised extension of `path`.
std::optional<Format> format_from_path(const std::string& path);

}  // namespace stillwell::detail
