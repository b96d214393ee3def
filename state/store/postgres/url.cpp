#include "state/store/postgres/url.hpp"

#include <algorithm>
#include <map>
#include <memory>

#include <fmt/format.h>
#include <libpq-fe.h>

#include "state/format/escapes.hpp"
#include "state/store/relation.hpp"

namespace stillwell::detail::postgres {
Url::Url(const std::string& location, std::string role) : role(std::move(role)) {
  const auto refuse = [this](std::string_view reason) {
    throw UsageError(fmt::format(
        "the {}'s URL {}. Its form is postgresql://[USER[:PASSWORD]@]HOST[:PORT]/DATABASE?{}=NAME, "
        "with any of @ / ? & = % in a part written as % and two hexadecimal digits",
        this->role, reason, this->role == "store" ? "schema" : "table"));
  };
  // If a password contains @ or /, libpq would parse the rest as the host and echo it in errors.
  const std::size_t at = location.find('@');
  if (at != location.rfind('@') ||
      (at != std::string::npos && location.find_first_of("/?", location.find("://") + 3) < at)) {
    refuse("has an ambiguous @");
  }
  const std::size_t query = std::min(location.find('?'), location.size());
  connection = location.substr(0, query);
  for (std::size_t start = query + 1, end = 0; start <= location.size(); start = end + 1) {
    end = std::min(location.find('&', start), location.size());
    const std::string_view parameter = std::string_view{location}.substr(start, end - start);
    if (parameter.starts_with("schema=")) {
      const auto given = json::percent_decode(parameter.substr(parameter.find('=') + 1));
      if (!given) refuse("has a stray %");
      schema = given.value_or("");
    } else {
      connection.append(connection.size() == query ? "?" : "&").append(parameter);
    }
  }
  if (SqlNames::fit(schema) != schema) refuse("needs a schema of 1 to 63 bytes of text");

  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> options{
      PQconninfoParse(connection.c_str(), nullptr), PQconninfoFree};
  if (!options) refuse("is not well formed, or has a parameter that libpq does not know");
  std::map<std::string_view, std::string> given;
  for (const PQconninfoOption* option = options.get(); option->keyword != nullptr; ++option) {
    if (option->val != nullptr) given[option->keyword] = option->val;
  }
  // A password with no @ after it would be read as the port.
  if (given["port"].find_first_not_of("0123456789,") != std::string::npos) {
    refuse("has a port that is not a number");
  }
  const auto affixed = [&](const char* before, const char* keyword, const char* after) {
    return given[keyword].empty() ? "" : before + given[keyword] + after;
  };
  database = given["dbname"];
  name = fmt::format("postgresql://{}{}{}/{}?schema={}", affixed("", "user", "@"), given["host"],
                     affixed(":", "port", ""), database, schema);
}

std::string Url::partition(std::int64_t number) const {
  std::string location = connection + (connection.find('?') == std::string::npos ? "?" : "&");
  location += "schema=";
  for (const char c : schema) location += '%' + json::to_hex({&c, 1});
  return fmt::format("{}/{}", location, number);
}

}  // namespace stillwell::detail::postgres
