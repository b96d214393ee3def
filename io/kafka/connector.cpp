#include "io/kafka/connector.hpp"

#include <fmt/format.h>

namespace stillwell {
namespace detail::kafka {
namespace {

/// A job's default group id and transactional id are made from its first input and its output.
Address address_in(const RunEndpoints& run, const Endpoint& endpoint) {
  Address address{endpoint.location};
  for (const Endpoint& other : run.all) {
    if (&other == run.all.data()) address.job = "stillwell";
    if ((&other == run.all.data() || other.role == "output") && is_url(other.location)) {
      address.job += '-' + Address{other.location}.topic;
    }
  }
  return address;
}

class KafkaConnector final : public Connector {
 public:
  [[nodiscard]] std::unique_ptr<Source> source(const Endpoint& input, const SourceOptions& options,
                                               const RunEndpoints& run) const override {
    return make_source(address_in(run, input), options);
  }

  [[nodiscard]] std::unique_ptr<Sink> sink(const Endpoint& output, const SinkOptions& options,
                                           const RunEndpoints& run) const override {
    return make_sink(address_in(run, output), options);
  }

  [[nodiscard]] std::optional<Format> format(const std::string& /*location*/) const override {
    return Format::Jsonl;
  }

  // Positions are stored by topic name, so two inputs or two outputs may not share one even if they
  // are in different clusters.
  void check_distinct(const Endpoint& a, const Endpoint& b) const override {
    const Address first{a.location};
    const Address second{b.location};
    const bool are_alike = (a.role == "input") == (b.role == "input");
    if (first.topic != second.topic || (!are_alike && first.brokers != second.brokers)) return;
    throw UsageError(
        fmt::format("the {} and the {} are both the topic {}", a.role, b.role, first.topic));
  }
};

}  // namespace

std::shared_ptr<const Connector> connector() { return std::make_shared<KafkaConnector>(); }

}  // namespace detail::kafka

std::unique_ptr<Source> kafka_source(const std::string& url, const SourceOptions& options) {
  return detail::kafka::make_source(detail::kafka::Address{url}, options);
}

std::unique_ptr<Sink> kafka_sink(const std::string& url, const SinkOptions& options) {
  return detail::kafka::make_sink(detail::kafka::Address{url}, options);
}

}  // namespace stillwell
