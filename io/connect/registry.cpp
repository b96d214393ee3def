#include "io/connect/registry.hpp"

#include <map>
#include <mutex>
#include <utility>

#include <fmt/format.h>

#include "io/connect/built_in.hpp"

namespace stillwell {
namespace {

struct Registry {
  std::mutex mutex;
  detail::Connectors by_scheme = detail::built_in_connectors();
};

Registry& registry() {
  static Registry instance;
  return instance;
}

/// Returns a URL's scheme, or "" for a path. A known scheme is accepted with a single slash, which
/// Python's `Path` produces, so that a password in the URL is never shown as part of a file name.
std::string_view scheme_of(std::string_view location) {
  const std::string_view scheme = location.substr(0, location.find_first_of(":/"));
  const std::string_view rest = location.substr(scheme.size());
  const std::scoped_lock lock{registry().mutex};
  const bool is_known = registry().by_scheme.contains(scheme);
  return rest.starts_with(is_known ? ":/" : "://") ? scheme : "";
}

[[noreturn]] void refuse_role(const Endpoint& endpoint) {
  throw UsageError(
      fmt::format("a {}:// URL cannot be the {}", scheme_of(endpoint.location), endpoint.role));
}

}  // namespace

std::unique_ptr<Source> Connector::source(const Endpoint& input, const SourceOptions& /*options*/,
                                          const RunEndpoints& /*run*/) const {
  refuse_role(input);
}

std::unique_ptr<Sink> Connector::sink(const Endpoint& output, const SinkOptions& /*options*/,
                                      const RunEndpoints& /*run*/) const {
  refuse_role(output);
}

void Connector::check_distinct(const Endpoint& a, const Endpoint& b) const {
  if (a.location != b.location) return;
  throw UsageError(fmt::format("the {} and the {} are the same {}:// URL", a.role, b.role,
                               scheme_of(a.location)));
}

void register_connector(const std::string& scheme, std::shared_ptr<const Connector> connector) {
  if (!connector || scheme.find_first_of(":/") != std::string::npos) {
    throw UsageError("register_connector needs a scheme without ://, and a connector");
  }
  const std::scoped_lock lock{registry().mutex};
  if (!registry().by_scheme.emplace(scheme, std::move(connector)).second) {
    throw UsageError(fmt::format("there is already a connector for {}://", scheme));
  }
}

bool detail::has_scheme(std::string_view location) { return !scheme_of(location).empty(); }

const Connector* detail::find_connector(std::string_view location) {
  const std::string_view scheme = scheme_of(location);
  const std::scoped_lock lock{registry().mutex};
  const auto found = registry().by_scheme.find(scheme);
  return found != registry().by_scheme.end() ? found->second.get() : nullptr;
}

const Connector& detail::connector_for(std::string_view location) {
  if (const Connector* const connector = find_connector(location)) return *connector;
  std::string message =
      fmt::format("there is no input or output for {}://; give a path", scheme_of(location));
  const std::scoped_lock lock{registry().mutex};
  for (const char* before = ", or a URL that starts with";
       const auto& [scheme, connector] : registry().by_scheme) {
    if (!scheme.empty()) message += fmt::format("{} {}://", std::exchange(before, ","), scheme);
  }
  throw UsageError(message);
}

}  // namespace stillwell
