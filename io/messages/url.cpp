#include "io/messages/url.hpp"

#include <algorithm>
#include <charconv>

#include <fcntl.h>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/os/file.hpp"
#include "state/format/escapes.hpp"
#include "stillwell/core/error.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail {
namespace {

/// Whether a text is a list of `HOST[:PORT]`. A password with no `@` after it is not.
bool are_hosts(std::string_view hosts) {
  const std::string_view first = hosts.substr(0, hosts.find(','));
  const std::size_t colon = first.find(':', first.starts_with('[') ? first.find(']') : 0);
  const std::string_view port = colon == std::string_view::npos ? "0" : first.substr(colon + 1);
  constexpr std::size_t kMaxDigits = 5;
  return !first.empty() && colon != 0 && !port.empty() && port.size() <= kMaxDigits &&
         port.find_first_not_of("0123456789") == std::string_view::npos &&
         (first.size() == hosts.size() || are_hosts(hosts.substr(first.size() + 1)));
}

}  // namespace

void UrlSettings::parse(std::string_view text) {
  while (!text.empty()) {
    const std::string_view part = text.substr(0, text.find('&'));
    text.remove_prefix(std::min(text.size(), part.size() + 1));
    const std::size_t equals = part.find('=');
    if (equals == std::string_view::npos) refuse("has a setting with no =");
    given_.emplace(part.substr(0, equals), decode(part.substr(equals + 1)));
  }
}

std::string UrlSettings::decode(std::string_view text) const {
  const std::optional<std::string> decoded = json::percent_decode(text);
  if (!decoded) refuse("has a stray %");
  return *decoded;
}

std::vector<std::string> UrlSettings::take_all(const std::string& name) {
  known_.push_back(name);
  std::vector<std::string> values;
  const auto [first, last] = given_.equal_range(name);
  for (auto at = first; at != last; ++at) values.push_back(at->second);
  given_.erase(first, last);
  return values;
}

std::optional<std::string> UrlSettings::take(const std::string& name) {
  const std::vector<std::string> values = take_all(name);
  return values.empty() ? std::nullopt : std::optional{values.back()};
}

Duration UrlSettings::take_duration(const std::string& name, Duration otherwise) {
  const std::optional<std::string> text = take(name);
  const std::optional<Duration> span = text ? parse_duration(*text) : otherwise;
  if (!span) refuse("needs a duration such as 2m for its " + name);
  return *span;
}

std::int64_t UrlSettings::take_count(const std::string& name, std::int64_t otherwise,
                                     std::int64_t most) {
  const std::string text = take(name).value_or(std::to_string(otherwise));
  std::int64_t count = 0;
  const char* const end = text.data() + text.size();
  if (std::from_chars(text.data(), end, count).ptr != end || count < 1 || count > most) {
    refuse(fmt::format("needs a number from 1 to {} for its {}", most, name));
  }
  return count;
}

bool UrlSettings::take_flag(const std::string& name) {
  const std::string text = take(name).value_or("false");
  if (text != "true" && text != "false") refuse("needs true or false for its " + name);
  return text == "true";
}

void UrlSettings::finish() const {
  if (given_.empty()) return;
  // The name may be the rest of a secret that has an & in it.
  const auto meant = nearest(given_.begin()->first, known_);
  refuse(meant ? fmt::format("has an unknown setting; did you mean {}", *meant)
               : fmt::format("has an unknown setting; here it takes {}", fmt::join(known_, ", ")));
}

void UrlSettings::refuse(std::string_view reason) const {
  throw UsageError(
      fmt::format("the {} URL {}. Its form is {}, with any of @ / ? & % inside a part written as % "
                  "and two hexadecimal digits",
                  system_, reason, form_));
}

TlsFiles::TlsFiles(UrlSettings& settings, const std::string& prefix)
    : ca(settings.take(prefix + "ca_file").value_or("")),
      cert(settings.take(prefix + "cert_file").value_or("")),
      key(settings.take(prefix + "key_file").value_or(cert)) {
  if (cert.empty() && !key.empty()) settings.refuse("has a key_file and no cert_file");
  for (const std::string& path : {ca, cert, key}) {
    if (!path.empty()) (void)File{path, O_RDONLY};
  }
}

ServerUrl::ServerUrl(std::string_view url, UrlSettings& settings)
    : scheme(url.substr(0, url.find(':'))) {
  if (!url.substr(scheme.size()).starts_with("://")) settings.refuse("needs :// after its scheme");
  std::string_view rest = url.substr(scheme.size() + 3);
  if (const std::size_t at = rest.find('@'); at != std::string_view::npos) {
    // The rest of a password that has one of these would be taken for the host, and be shown.
    if (at != rest.rfind('@') || rest.find_first_of("/?") < at)
      settings.refuse("has an ambiguous @");
    const std::size_t colon = std::min(rest.find(':'), at);
    user = settings.decode(rest.substr(0, colon));
    if (colon < at) password = settings.decode(rest.substr(colon + 1, at - colon - 1));
    rest.remove_prefix(at + 1);
  }
  const std::string_view place = rest.substr(0, rest.find('?'));
  hosts = place.substr(0, place.find('/'));
  if (!are_hosts(hosts)) settings.refuse("needs a host, with a number for any port");
  path = settings.decode(place.substr(std::min(place.size(), hosts.size() + 1)));
  settings.parse(rest.substr(std::min(rest.size(), place.size() + 1)));
}

}  // namespace stillwell::detail
