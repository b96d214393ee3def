#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>

// What the names of rotated files say.

namespace stillwell::detail {

/// Whether it is a number or a date after a separator, such as `.1` or `-2026-01-31`.
bool is_rotation_suffix(std::string_view suffix);

/// The one of `live` that `path` is, with such a suffix added.
std::optional<std::string> rotated_from(const std::string& path, const std::set<std::string>& live);

/// Whether `path` is named as a copy of `original` may be. That is looser than a rotation's name:
/// `app-1.csv` and `app.csv.old` are both named after `app.csv`.
bool is_named_after(const std::string& path, const std::string& original);

/// One of the files that a path has had.
struct Generation {
  std::int64_t modified = 0;
  std::string_view path;
};

/// Where the clock is too coarse to tell, names decide: small numbers count back from the live
/// file, and dates count forward.
bool is_older(const Generation& a, const Generation& b, std::string_view live);

}  // namespace stillwell::detail
