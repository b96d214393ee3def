#include "io/mqtt/connector.hpp"

#include <fmt/format.h>

#include "io/messages/broker_connector.hpp"
#include "io/mqtt/client.hpp"

namespace stillwell::detail::mqtt {
namespace {

// One broker has different ports for plain connections and for TLS.
void check_client_ids(const Endpoint& a, const Endpoint& b) {
  const Address first{a.location};
  const Address second{b.location};
  const bool is_one_broker = first.host == second.host &&
                             (first.port == second.port || first.url.scheme != second.url.scheme);
  if (!is_one_broker || first.client_id.empty() || first.client_id != second.client_id) return;
  throw UsageError(fmt::format(
      "the {} {} and the {} {} have the same client_id, so each would end the other's connection "
      "and messages would be lost. Give each its own id, or none",
      a.role, first.url.name(), b.role, second.url.name()));
}

}  // namespace

std::shared_ptr<const Connector> connector() {
  const auto parse = [](const std::string& url) { return Address{url}.url; };
  return broker_connector({"topic", kFilters, parse, make_source, make_sink, check_client_ids});
}

}  // namespace stillwell::detail::mqtt
