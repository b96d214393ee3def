#include "io/logging/secrets.hpp"

#include <algorithm>
#include <cctype>
#include <functional>
#include <map>
#include <mutex>

namespace stillwell::detail {
namespace {

struct SecretTable {
  std::mutex mutex;
  /// Variables by value. A value comes before its own prefixes.
  std::map<std::string, std::string, std::greater<>> variables;
  std::map<std::string, std::string> spellings;
};

/// It is never destroyed, since a thread may log as the process exits.
SecretTable& secret_table() {
  static auto* const table = new SecretTable;
  return *table;
}

bool is_inside_word(std::string_view text, std::size_t at) {
  const auto is_letter = [](char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; };
  return at > 0 && at < text.size() && is_letter(text[at - 1]) && is_letter(text[at]);
}

}  // namespace

void remember_secret(const std::string& variable, const std::string& value) {
  constexpr std::size_t kShortest = 4;
  const std::scoped_lock lock{secret_table().mutex};
  if (value.size() >= kShortest) secret_table().variables[value] = variable;
}

std::string redact(std::string_view text) {
  const std::scoped_lock lock{secret_table().mutex};
  const auto& variables = secret_table().variables;
  std::string shown;
  for (std::size_t at = 0; at < text.size();) {
    const auto found = std::ranges::find_if(variables, [&](const auto& entry) {
      return text.substr(at).starts_with(entry.first) && !is_inside_word(text, at) &&
             !is_inside_word(text, at + entry.first.size());
    });
    if (found == variables.end()) {
      shown += text[at++];
    } else {
      shown += "${" + found->second + '}';
      at += found->first.size();
    }
  }
  return shown;
}

void remember_spelling(const std::string& expanded, const std::string& written) {
  const std::scoped_lock lock{secret_table().mutex};
  secret_table().spellings[expanded] = written;
}

std::optional<std::string> spelling_of(const std::string& expanded) {
  const std::scoped_lock lock{secret_table().mutex};
  const auto found = secret_table().spellings.find(expanded);
  return found == secret_table().spellings.end() ? std::nullopt : std::optional{found->second};
}

}  // namespace stillwell::detail
