#include "io/mqtt/connector.hpp"

#include "io/messages/broker_connector.hpp"
#include "io/mqtt/client.hpp"

namespace stillwell::detail::mqtt {

std::shared_ptr<const Connector> connector() {
  const auto parse = [](const std::string& url) { return Address{url}.url; };
  return broker_connector({"topic", '/', "+", "#", parse, make_source, make_sink});
}

}  // namespace stillwell::detail::mqtt
