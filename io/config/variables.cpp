#include "io/config/variables.hpp"

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include <fmt/format.h>

#include "io/config/table_file.hpp"
#include "io/logging/secrets.hpp"
#include "state/format/escapes.hpp"

namespace stillwell::detail {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;

/// The form that a value takes between the expanded text `before` and the written text `after`.
std::string in_place(const std::string& value, std::string_view before, std::string_view after) {
  const std::size_t scheme = before.find("://");
  if (scheme == kNowhere) return value;
  before.remove_prefix(scheme + 3);
  if (before.find_first_of("?#") != kNowhere) {
    const bool is_setting_value = before.find('=', before.find_last_of("?#&")) != kNowhere;
    return is_setting_value ? json::percent_encode(value) : value;
  }
  const std::size_t end = after.find_first_of("@/?#");
  if (before.find('/') != kNowhere || end == kNowhere || after[end] != '@') return value;
  const bool may_be_user_and_password = before.empty() && end == 0;
  return json::percent_encode(value, may_be_user_and_password ? ":" : "");
}

/// The name that follows `${`.
std::string variable_name(std::string_view text) {
  const std::string_view name = text.substr(0, text.find('}'));
  const auto is_allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  if (name.empty() || name.size() == text.size() || !std::ranges::all_of(name, is_allowed)) {
    throw UsageError(
        "${ must start a variable, as in ${NAME}, with letters, digits and _ in its name. For the "
        "characters ${ themselves, write $${");
  }
  return std::string{name};
}

std::string escape_variables(std::string text) {
  for (std::size_t at = text.find("${"); at != kNowhere; at = text.find("${", at + 3)) {
    text.insert(at, 1, '$');
  }
  return text;
}

}  // namespace

std::string expand_variables(const std::string& written, const std::string& folder,
                             bool are_secret) {
  std::string expanded;
  std::string last_name;
  for (std::string_view rest = written; !rest.empty();) {
    if (!rest.starts_with("${")) {
      const bool is_escape = rest.starts_with("$${");
      expanded += rest.substr(is_escape ? 1 : 0, is_escape ? 2 : 1);
      rest.remove_prefix(is_escape ? 3 : 1);
      continue;
    }
    last_name = variable_name(rest.substr(2));
    rest.remove_prefix(last_name.size() + 3);
    const char* const value = ::secure_getenv(last_name.c_str());
    if (value == nullptr || *value == '\0') {
      throw UsageError(fmt::format("the environment variable {} is {}", last_name,
                                   value == nullptr ? "not set" : "empty"));
    }
    const std::string placed = in_place(value, expanded, rest);
    if (are_secret) {
      remember_secret(last_name, value);
      remember_secret(last_name, placed);
    }
    expanded += placed;
  }
  const std::string resolved = resolve_location(expanded, folder);
  if (last_name.empty()) return resolved;
  const std::string added_folder = resolved.substr(0, resolved.size() - expanded.size());
  remember_spelling(resolved, escape_variables(added_folder) + written);
  return resolved;
}

std::string with_variables(const std::string& expanded) {
  return spelling_of(expanded).value_or(escape_variables(expanded));
}

}  // namespace stillwell::detail
