// Publishes each committed row with QoS 1. The broker cannot tell a repeat, so a batch whose
// delivery a crash has interrupted is sent again from its start.

#include <fmt/format.h>

#include "io/messages/encoder.hpp"
#include "io/messages/message_sink.hpp"
#include "io/mqtt/client.hpp"
#include "io/mqtt/connector.hpp"
#include "state/format/escapes.hpp"
#include "state/format/layout.hpp"

namespace stillwell::detail::mqtt {
namespace {

class MqttSink final : public MessageSink {
  using Clock = std::chrono::steady_clock;

 public:
  MqttSink(const Address& address, const std::string& role, bool retains)
      : MessageSink(address.url.name(),
                    {.patience = address.patience, .outbox_bytes = std::size_t{256} << 10}),
        address_(address),
        outbox_kind_(fmt::format("{}mqtt/{}/", kOutboxPrefix, role)),
        retains_(retains) {}
  MqttSink(const MqttSink&) = delete;
  MqttSink& operator=(const MqttSink&) = delete;
  ~MqttSink() override { close(); }

  [[nodiscard]] std::string location() const override {
    const ServerUrl& url = address_.url;
    return fmt::format("{}://{}/{}?client_id={}", url.scheme, url.hosts,
                       json::percent_encode(url.path), json::percent_encode(address_.client_id));
  }

  [[nodiscard]] std::string outbox() const override { return outbox_kind_ + address_.url.path; }
  /// Only publishing shows whether a topic is forbidden, so a wrong one must be easy to replace.
  [[nodiscard]] bool takes_over(std::string_view other) const override {
    return other.starts_with(outbox_kind_);
  }

 private:
  // It connects under an id of its own, which cannot displace a job that is running.
  void prepare(const Value& /*position*/) override {
    delivered_ = 0;
    call_server([&](const std::stop_token& /*stop*/) {
      const Client client{address_, {new_client_id()}};
      constexpr std::size_t kFraming = 16;
      const std::size_t overhead = kFraming + address_.url.path.size();
      const std::size_t room = std::max(client.packet_limit(), overhead) - overhead;
      set_size_limit({room, "the broker's maximum packet size"});
    });
  }

  void disconnect() noexcept override { client_.reset(); }

  void publish(const std::stop_token& stop) override {
    // Nothing pings the broker between batches, so it drops a connection that has long been idle.
    constexpr std::chrono::seconds kLongestIdle{30};
    if (Clock::now() - heard_at_ > kLongestIdle) disconnect();
    try {
      if (!client_) {
        const std::string& given = address_.client_id;
        client_ = std::make_unique<Client>(
            address_, Client::Session{given.empty() ? new_client_id() : given});
      }
      send(stop);
      delivered_ = 0;
    } catch (...) {
      disconnect();
      throw;
    }
  }

  /// A broker acknowledges messages in the order in which it received them.
  void send(const std::stop_token& stop) {
    constexpr std::size_t kWindow = 100;
    constexpr int kWaitMs = 50;
    constexpr std::chrono::seconds kTimeout{30};
    ByteReader in{unsent()};
    for (std::size_t i = 0; i < delivered_; ++i) (void)in.take_text();
    std::size_t confirmed = client_->confirmed();
    heard_at_ = Clock::now();
    for (std::size_t in_flight = 0; !in.done() || in_flight > 0;) {
      for (; !in.done() && in_flight < kWindow; ++in_flight) {
        client_->publish(address_.url.path, in.take_text(), retains_);
      }
      if (client_->poll(kWaitMs)) heard_at_ = Clock::now();
      const std::size_t more = client_->confirmed() - confirmed;
      confirmed += more;
      in_flight -= more;
      delivered_ += more;
      if (more > 0) note_progress(static_cast<std::int64_t>(delivered_));
      if (Clock::now() - heard_at_ > kTimeout || (more == 0 && stop.stop_requested())) {
        throw Unavailable(name() + ": cannot publish: the broker does not answer");
      }
    }
  }

  Address address_;
  std::string outbox_kind_;
  bool retains_;

  // Owned by the publishing thread while it runs.
  std::unique_ptr<Client> client_;
  /// The unsent batch's messages that the broker has acknowledged.
  std::size_t delivered_ = 0;
  Clock::time_point heard_at_;
};

}  // namespace

std::unique_ptr<Sink> make_sink(const Endpoint& output, const SinkOptions& options) {
  Address address{output.location};
  check_message_options(address.url.name(), options);
  const bool retains = address.settings.take_flag("retain");
  address.settings.finish();
  if (mosquitto_pub_topic_check(address.url.path.c_str()) != MOSQ_ERR_SUCCESS) {
    throw UsageError(address.url.name() + ": an output needs one topic, without wildcards");
  }
  return std::make_unique<MqttSink>(address, output.role, retains);
}

}  // namespace stillwell::detail::mqtt
