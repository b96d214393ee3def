#include "io/rotation.hpp"

#include <cstring>
#include <filesystem>
#include <tuple>

#include "io/codec.hpp"

namespace stillwell::detail {
namespace {

constexpr std::string_view kSeparators = ".-_";
constexpr std::string_view kDigits = "0123456789";

/// The 2 of `.2`, or 0 for a suffix that is no such count.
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
  std::string suffix = unpacked_name(path).value_or(path).substr(original.size() - ending.size());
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

bool is_named_before(const std::string& a, const std::string& b) {
  return ::strverscmp(a.c_str(), b.c_str()) < 0;
}

bool is_older(const Generation& a, const Generation& b, std::string_view live) {
  const auto rank = [&](const Generation& file) {
    const int ago = file.path.starts_with(live) ? rotations_ago(file.path.substr(live.size())) : 0;
    return std::tuple{file.modified, file.path == live, -ago, file.path};
  };
  return rank(a) < rank(b);
}

}  // namespace stillwell::detail
