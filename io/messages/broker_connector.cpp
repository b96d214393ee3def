#include "io/messages/broker_connector.hpp"

#include <fmt/format.h>

namespace stillwell::detail {
namespace {

class BrokerConnector final : public Connector {
 public:
  explicit BrokerConnector(const Broker& broker) : broker_(broker) {}

  [[nodiscard]] std::unique_ptr<Source> source(const Endpoint& input, const SourceOptions& options,
                                               const RunEndpoints& /*run*/) const override {
    return broker_.make_source(input.location, options);
  }

  [[nodiscard]] std::unique_ptr<Sink> sink(const Endpoint& output, const SinkOptions& options,
                                           const RunEndpoints& /*run*/) const override {
    return broker_.make_sink(output, options);
  }

  [[nodiscard]] std::optional<Format> format(const std::string& /*location*/) const override {
    return Format::Jsonl;
  }

  // Positions are stored by channel, so two inputs or two outputs may not share one even if they
  // are on different servers.
  void check_distinct(const Endpoint& a, const Endpoint& b) const override {
    if (broker_.check_distinct != nullptr) broker_.check_distinct(a, b);
    const ServerUrl first = broker_.parse(a.location);
    const ServerUrl second = broker_.parse(b.location);
    const bool are_alike = (a.role == "input") == (b.role == "input");
    const bool conflict = first.hosts == second.hosts
                              ? broker_.filters.overlap(first.path, second.path)
                              : are_alike && first.path == second.path;
    if (!conflict) return;
    throw UsageError(fmt::format(
        "the {} {} and the {} {} have a {} in common, so the store could not tell them apart",
        a.role, first.name(), b.role, second.name(), broker_.channel));
  }

 private:
  Broker broker_;
};

}  // namespace

std::shared_ptr<const Connector> broker_connector(const Broker& broker) {
  return std::make_shared<BrokerConnector>(broker);
}

}  // namespace stillwell::detail
