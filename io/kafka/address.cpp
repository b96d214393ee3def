#include "io/kafka/address.hpp"

#include <cctype>
#include <fstream>
#include <system_error>

#include <fmt/format.h>

#include "state/format/escapes.hpp"
#include "stillwell/core/error.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail::kafka {
namespace {

[[noreturn]] void refuse_url(std::string_view reason) {
  throw UsageError(
      fmt::format("the Kafka URL {}. Its form is kafka://HOST:PORT/TOPIC?SETTING=VALUE&..., with "
                  "any & or % in a value written as %26 or %25",
                  reason));
}

bool is_topic(std::string_view name) {
  constexpr std::size_t kMaxLength = 249;
  return !name.empty() && name.size() <= kMaxLength &&
         std::ranges::all_of(name, [](unsigned char c) {
           return std::isalnum(c) != 0 || c == '.' || c == '_' || c == '-';
         });
}

Settings read_query(std::string_view query) {
  Settings given;
  while (!query.empty()) {
    const std::string_view part = query.substr(0, query.find('&'));
    query.remove_prefix(std::min(query.size(), part.size() + 1));
    const std::size_t equals = part.find('=');
    if (equals == std::string_view::npos) refuse_url("has a setting with no =");
    const std::optional<std::string> value = json::percent_decode(part.substr(equals + 1));
    if (!value) refuse_url("has a stray %");
    given[std::string{part.substr(0, equals)}] = *value;
  }
  return given;
}

/// Adds the settings of a properties file. Settings from the URL take precedence.
void add_properties(const std::string& path, Settings& given) {
  std::ifstream file{path};
  if (!file) {
    const int code = errno;
    throw IoError(fmt::format("cannot read {}: {}", path, std::generic_category().message(code)),
                  code);
  }
  std::string text;
  for (int number = 1; std::getline(file, text); ++number) {
    const std::string_view line = trim(std::string_view{text}.substr(0, text.find('\r')));
    if (line.empty() || line.starts_with('#')) continue;
    const std::size_t equals = line.find('=');
    if (equals == std::string_view::npos) {
      throw UsageError(fmt::format("{}, line {}: expected SETTING=VALUE", path, number));
    }
    given.emplace(trim(line.substr(0, equals)), trim(line.substr(equals + 1)));
  }
}

}  // namespace

Address::Address(const std::string& url) {
  if (!url.starts_with("kafka://")) refuse_url("does not start with kafka://");
  const std::string_view rest = std::string_view{url}.substr(url.find("//") + 2);
  const std::string_view place = rest.substr(0, rest.find('?'));
  if (place.find('@') != std::string_view::npos) {
    refuse_url("has an @; give sasl.username and its password as settings");
  }
  brokers = place.substr(0, place.find('/'));
  topic = place.substr(std::min(place.size(), brokers.size() + 1));
  if (brokers.empty()) refuse_url("names no broker");
  if (!is_topic(topic)) refuse_url("needs a topic of letters, digits and . _ -");
  job = "stillwell-" + topic;

  settings = read_query(rest.substr(std::min(rest.size(), place.size() + 1)));
  if (auto path = settings.extract("config")) add_properties(path.mapped(), settings);
  if (auto given = settings.extract("key")) key_column = given.mapped();
  if (auto given = settings.extract("time")) time_column = given.mapped();
  if (auto given = settings.extract("tombstones")) {
    deletes_keys = given.mapped() == "delete";
    if (!deletes_keys && given.mapped() != "skip") {
      refuse_url("needs skip or delete for its tombstones");
    }
  }
  if (auto given = settings.extract("markers")) markers = given.mapped();
  if (!is_topic(markers) || markers == topic) refuse_url("needs another topic for its markers");
  if (!key_column.empty() && key_column == time_column)
    refuse_url("has one column for key and time");
  if (auto given = settings.extract("patience")) {
    const std::optional<Duration> span = parse_duration(given.mapped());
    if (!span) refuse_url("needs a duration such as 2m for its patience");
    timeout = *span;
  }
  for (const char* own : {"enable.auto.commit", "enable.partition.eof", "enable.idempotence"}) {
    if (!settings.contains(own)) continue;
    throw UsageError(fmt::format("{}: {} cannot be set, as exactly-once needs it", name(), own));
  }
}

std::optional<std::string> Address::setting(const std::string& wanted) const {
  const auto found = settings.find(wanted);
  return found == settings.end() ? std::nullopt : std::optional{found->second};
}

}  // namespace stillwell::detail::kafka
