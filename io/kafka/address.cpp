#include "io/kafka/address.hpp"

#include <cctype>
#include <fstream>
#include <system_error>

#include <fmt/format.h>

#include "stillwell/core/error.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail::kafka {
namespace {

bool is_topic(std::string_view name) {
  constexpr std::size_t kMaxLength = 249;
  return !name.empty() && name.size() <= kMaxLength &&
         std::ranges::all_of(name, [](unsigned char c) {
           return std::isalnum(c) != 0 || c == '.' || c == '_' || c == '-';
         });
}

/// Adds the settings of a properties file. Settings from the URL take precedence.
void add_properties(const std::string& path, UrlSettings& given) {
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
    given.add_default(std::string{trim(line.substr(0, equals))},
                      std::string{trim(line.substr(equals + 1))});
  }
}

/// Whether a setting has the value `chosen` rather than the default, `usual`.
bool take_choice(UrlSettings& given, const std::string& name, const char* usual,
                 const char* chosen) {
  const std::string value = given.take(name).value_or(usual);
  if (value != usual && value != chosen) {
    given.refuse(fmt::format("needs {} or {} for its {}", usual, chosen, name));
  }
  return value == chosen;
}

std::optional<avro::RegistryAddress> take_registry(UrlSettings& given, const Address& address) {
  const std::optional<std::string> url = given.take("registry");
  if (!url) return std::nullopt;
  return avro::RegistryAddress{*url,
                               given.take("registry.user"),
                               given.take("registry.password").value_or(""),
                               TlsFiles{given, "registry."},
                               given.take("registry.subject").value_or(address.topic + "-value"),
                               address.timeout};
}

/// Takes the settings that give columns, and leaves the rest for librdkafka.
void take_columns(UrlSettings& given, Address& address) {
  address.key_column = given.take("key").value_or("");
  address.time_column = given.take("time").value_or("");
  for (const std::string& name : given.take_all("header")) address.header_columns[name] = name;
  for (auto& [name, value] : given.take_rest()) {
    if (name.starts_with("registry.") || name == "schema.registry.url") {
      given.refuse(
          "takes registry=URL, and with it registry.user, .password, .ca_file, .cert_file, "
          ".key_file and .subject");
    }
    constexpr std::string_view kHeader = "header.";
    if (name.starts_with(kHeader)) {
      address.header_columns[name.substr(kHeader.size())] = std::move(value);
    } else {
      address.settings[name] = std::move(value);
    }
  }
  if (!address.key_column.empty() && address.key_column == address.time_column) {
    given.refuse("has one column for key and time");
  }
  for (const auto& [column, name] : address.header_columns) {
    if (column.empty() || column == address.key_column || column == address.time_column) {
      given.refuse("needs a column of its own for each header");
    }
  }
}

}  // namespace

Address::Address(const std::string& url) {
  UrlSettings given{"Kafka", "kafka://HOST:PORT/TOPIC?SETTING=VALUE&..."};
  if (!url.starts_with("kafka://")) given.refuse("does not start with kafka://");
  const std::string_view rest = std::string_view{url}.substr(url.find("//") + 2);
  const std::string_view place = rest.substr(0, rest.find('?'));
  if (place.find('@') != std::string_view::npos) {
    given.refuse("has an @; give sasl.username and its password as settings");
  }
  brokers = place.substr(0, place.find('/'));
  topic = place.substr(std::min(place.size(), brokers.size() + 1));
  if (brokers.empty()) given.refuse("names no broker");
  if (!is_topic(topic)) given.refuse("needs a topic of letters, digits and . _ -");
  job = "stillwell-" + topic;

  given.parse(rest.substr(std::min(rest.size(), place.size() + 1)));
  if (const auto path = given.take("config")) add_properties(*path, given);
  deletes_keys = take_choice(given, "tombstones", "skip", "delete");
  passes_headers = !take_choice(given, "headers", "pass", "drop");
  markers = given.take("markers").value_or(markers);
  if (!is_topic(markers) || markers == topic) given.refuse("needs another topic for its markers");
  timeout = given.take_patience();
  registry = take_registry(given, *this);
  take_columns(given, *this);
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
