#include "io/connect/built_in.hpp"

#include "io/connect/path_connector.hpp"
#include "io/kafka/connector.hpp"
#include "io/mqtt/connector.hpp"
#include "io/nats/connector.hpp"
#include "io/postgres/connector.hpp"
#include "io/webhook/connector.hpp"

namespace stillwell::detail {
namespace {

class AbsentConnector final : public Connector {
 public:
  explicit AbsentConnector(std::string option) : option_(std::move(option)) {}

  [[nodiscard]] std::unique_ptr<Source> source(const Endpoint& input,
                                               const SourceOptions& /*options*/,
                                               const RunEndpoints& /*run*/) const override {
    refuse(input);
  }
  [[nodiscard]] std::unique_ptr<Sink> sink(const Endpoint& output, const SinkOptions& /*options*/,
                                           const RunEndpoints& /*run*/) const override {
    refuse(output);
  }

 private:
  [[noreturn]] void refuse(const Endpoint& endpoint) const {
    throw UsageError("this build has no connector for the " + endpoint.role +
                     ": it was made with " + option_ + " off");
  }

  std::string option_;
};

}  // namespace

// A function that is named only in a discarded branch need not be defined.
Connectors built_in_connectors() {
  Connectors all{{"", file_connector()}, {"kafka", kafka::connector()}};
  const auto absent = [](const char* option) { return std::make_shared<AbsentConnector>(option); };
  all["nats"] = absent("STILLWELL_NATS");
  all["mqtt"] = absent("STILLWELL_MQTT");
  all["http"] = absent("STILLWELL_WEBHOOK");
  all["postgresql"] = absent("STILLWELL_POSTGRES");
  if constexpr (STILLWELL_WITH_NATS) all["nats"] = nats::connector();
  if constexpr (STILLWELL_WITH_MQTT) all["mqtt"] = mqtt::connector();
  if constexpr (STILLWELL_WITH_WEBHOOK) all["http"] = webhook_connector();
  if constexpr (STILLWELL_WITH_POSTGRES) all["postgresql"] = postgres::connector();
  all["mqtts"] = all["mqtt"];
  all["https"] = all["http"];
  all["postgres"] = all["postgresql"];
  return all;
}

}  // namespace stillwell::detail
