#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "stillwell/io/files.hpp"

// What the names of rotated files say.

namespace stillwell::detail {

/// Whether it is a number or a date after a separator, such as `.1` or `-2026-01-31`.
bool is_rotation_suffix(std::string_view suffix);

/// The one of `live` that `path` is, with such a suffix added.
std::optional<std::string> rotated_from(const std::string& path, const std::set<std::string>& live);

/// Whether `path` is named as a copy of `original` may be. That is looser than a rotation's name:
/// `app-1.csv` and `app.csv.old` are both named after `app.csv`.
bool is_named_after(const std::string& path, const std::string& original);

/// Whether it is named after `original` with a number or a date, in any of the ways that loggers
/// have: `app.csv.1`, `app.1.csv`, `app-2026-01-31.csv` and `app.csv.2.gz` are, after `app.csv`.
bool may_be_rotation_of(const std::string& path, const std::string& original);

bool differ_only_in_digits(std::string a, std::string b);

/// Whether a name comes first in natural order, where `part2` is before `part10`.
bool is_named_before(const std::string& a, const std::string& b);

/// One of the files that a path has had.
struct Generation {
  std::int64_t modified = 0;
  std::string_view path;
};

/// Where the clock is too coarse to tell, names decide: small numbers count back from the live
/// file, and dates count forward.
bool is_older(const Generation& a, const Generation& b, std::string_view live);

/// The path without `.gz` or `.zst`, if it ends so.
std::optional<std::string> unpacked_name(const std::string& path);
/// The format that an ending such as `.csv` names, if any. Throws `UsageError`, with the path, for
/// one that is not text.
std::optional<Format> format_of_ending(std::string ending, const std::string& path);
/// The same for the last of a path's endings that says anything.
std::optional<Format> format_by_ending(const std::string& path);

}  // namespace stillwell::detail
