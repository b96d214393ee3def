#include "io/nats/connector.hpp"

#include "io/messages/broker_connector.hpp"
#include "io/nats/client.hpp"

namespace stillwell::detail::nats {

std::shared_ptr<const Connector> connector() {
  const auto parse = [](const std::string& url) { return Address{url}.url; };
  return broker_connector({"subject", kFilters, parse, make_source, make_sink});
}

}  // namespace stillwell::detail::nats
