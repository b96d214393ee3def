#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <exception>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <mosquitto.h>

#include "io/messages/handle.hpp"
#include "io/messages/url.hpp"

namespace stillwell::detail::mqtt {

/// The part of an `mqtt://` or `mqtts://` URL that inputs and outputs have in common.
struct Address {
  explicit Address(const std::string& location);

  /// The caller takes its own settings, and then calls `finish`.
  UrlSettings settings;
  /// Its path is a topic or a topic filter.
  ServerUrl url;
  std::string host;
  int port = 0;
  Duration patience;
  TlsFiles tls;
  /// Whether to speak MQTT 5, and not 3.1.1.
  bool is_v5 = true;
  /// Empty if the URL gives none.
  std::string client_id;
};

struct Received {
  std::string topic;
  std::string payload;
  Time time;
};

/// A client id that no other client has, and that is short enough for every broker.
std::string new_client_id();

/// One connection to a broker, driven by the calling thread. Every call throws `Unavailable` if a
/// new client may succeed.
///
/// libmosquitto acknowledges a message by itself, as it reads it. In its threaded mode, though, it
/// only queues packets until `mosquitto_loop_write` is called. This class makes no such call
/// between a message and `acknowledge`, which delays the acknowledgement.
class Client {
 public:
  struct Session {
    std::string client_id;
    /// Whether the broker keeps the subscription, and queues messages, between connections.
    bool is_lasting = false;
    /// The filter to subscribe to, or empty.
    std::string filter{};
    /// The filters to unsubscribe from.
    std::vector<std::string> earlier_filters{};
  };

  /// Returns once the broker has accepted the connection.
  Client(const Address& address, const Session& session);
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client();

  /// Exchanges packets for at most `wait_ms`. Returns whether anything was read.
  bool poll(int wait_ms);

  /// The messages that have been read, for the caller to take.
  std::deque<Received>& received() { return received_; }
  [[nodiscard]] std::size_t unacknowledged() const { return unacknowledged_; }
  /// Acknowledges every message that has been read. A failure shows at the next `poll`.
  void acknowledge();

  /// Queues a message with QoS 1.
  void publish(const std::string& topic, std::string_view payload, bool retain);
  /// The published messages that the broker has acknowledged.
  [[nodiscard]] std::size_t confirmed() const { return confirmed_; }

  [[nodiscard]] bool has_resumed_session() const { return has_resumed_session_; }
  [[nodiscard]] bool is_subscribed() const { return is_subscribed_; }
  /// The largest packet that the broker takes.
  [[nodiscard]] std::size_t packet_limit() const { return packet_limit_; }

 private:
  void configure(const Address& address);
  void set_callbacks();
  void connect(const Address& address, const Session& session);
  void on_connect(int reason, int flags, const mosquitto_property* properties);
  void note_refusal(std::string_view doing, int reason);
  void check(int status, std::string_view doing);

  std::string name_;
  bool is_v5_;
  Handle<mosquitto, mosquitto_destroy> handle_;
  /// What a callback has found. An exception must not pass through the library.
  std::exception_ptr failure_;
  /// The library's first error message, which has the cause of a TLS failure.
  std::string logged_;

  bool is_accepted_ = false;
  bool has_resumed_session_ = false;
  bool is_subscribed_ = false;
  std::size_t packet_limit_ = 268'435'455;
  std::deque<Received> received_;
  std::size_t unacknowledged_ = 0;
  std::size_t confirmed_ = 0;
};

}  // namespace stillwell::detail::mqtt
