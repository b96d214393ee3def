#include "io/http/message.hpp"

#include <algorithm>
#include <charconv>

#include <fmt/format.h>

#include "state/format/escapes.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail::http {
namespace {

std::string unescaped(std::string_view text) {
  std::string spaced{text};
  std::ranges::replace(spaced, '+', ' ');
  if (auto plain = json::percent_decode(spaced)) return std::move(*plain);
  throw UsageError(quote(text) + " has a % that starts no escape");
}

}  // namespace

// cpp-httplib's parser drops repeated values, but two columns of a key may have the same text.
Query::Query(std::string_view target) {
  for (std::size_t at = target.find('?'); at != std::string_view::npos;) {
    const std::size_t start = at + 1;
    at = target.find('&', start);
    const std::string_view pair = target.substr(start, at - start);
    if (pair.empty()) continue;
    const std::size_t name = std::min(pair.find('='), pair.size());
    values_[unescaped(pair.substr(0, name))].push_back(
        unescaped(pair.substr(std::min(name + 1, pair.size()))));
  }
}

void Query::expect(const std::vector<std::string>& names) const {
  for (const auto& [name, values] : values_) {
    if (std::ranges::count(names, name) > 0) continue;
    throw UsageError(names.empty() ? "this route takes no parameters"
                                   : unknown_name("parameter", name, names));
  }
}

std::vector<std::string> Query::all(const std::string& name) const {
  const auto found = values_.find(name);
  return found == values_.end() ? std::vector<std::string>{} : found->second;
}

std::optional<std::string> Query::one(const std::string& name) const {
  const std::vector<std::string> values = all(name);
  if (values.size() > 1) throw UsageError(name + " is given more than once");
  return values.empty() ? std::nullopt : std::optional{values.front()};
}

std::size_t Query::count(const std::string& name, std::size_t fallback, std::size_t most) const {
  const std::optional<std::string> text = one(name);
  if (!text) return fallback;
  std::size_t number = 0;
  const char* const end = text->data() + text->size();
  if (std::from_chars(text->data(), end, number).ptr != end || number == 0 || number > most) {
    throw UsageError(fmt::format("{} must be from 1 to {}, not {}", name, most, quote(*text)));
  }
  return number;
}

bool Query::flag(const std::string& name) const {
  const std::string text = one(name).value_or("false");
  if (text == "true" || text == "false") return text == "true";
  throw UsageError(fmt::format("{} must be true or false, not {}", name, quote(text)));
}

void Query::check_time() const {
  if (Clock::now() < deadline_) return;
  throw HttpError(503, fmt::format("this takes over {} s. `stillwell state sql` has no such limit",
                                   kTimeout.count()));
}

}  // namespace stillwell::detail::http
