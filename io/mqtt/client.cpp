#include "io/mqtt/client.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <system_error>

#include <poll.h>
#include <unistd.h>

#include <fmt/format.h>
#include <mqtt_protocol.h>

#include "core/os/connection_status.hpp"
#include "io/messages/publishing_sink.hpp"

namespace stillwell::detail::mqtt {
namespace {

constexpr int kQos = 1;
constexpr int kKeepAliveSeconds = 60;
/// The most messages that the broker may send before they are acknowledged.
constexpr int kReceiveMaximum = 10'000;

Client& client_of(void* self) { return *static_cast<Client*>(self); }

bool is_readable(int socket, int wait_ms, bool or_writable = false) {
  pollfd wanted{socket, static_cast<short>(POLLIN | (or_writable ? POLLOUT : 0)), 0};
  return ::poll(&wanted, 1, wait_ms) > 0 && (wanted.revents & ~POLLOUT) != 0;
}

bool is_passing_refusal(int reason) {
  constexpr std::array<int, 7> kReasons{CONNACK_REFUSED_SERVER_UNAVAILABLE, MQTT_RC_UNSPECIFIED,
                                        MQTT_RC_SERVER_UNAVAILABLE,         MQTT_RC_SERVER_BUSY,
                                        MQTT_RC_SERVER_SHUTTING_DOWN,       MQTT_RC_QUOTA_EXCEEDED,
                                        MQTT_RC_CONNECTION_RATE_EXCEEDED};
  return std::ranges::count(kReasons, reason) > 0;
}

mosquitto* new_handle(const Client::Session& session, Client* owner) {
  static const int initialised = mosquitto_lib_init();
  mosquitto* const handle =
      initialised == MOSQ_ERR_SUCCESS
          ? mosquitto_new(session.client_id.c_str(), !session.is_lasting, owner)
          : nullptr;
  if (handle == nullptr) throw UsageError("the MQTT client_id is not valid");
  return handle;
}

}  // namespace

Address::Address(const std::string& location)
    : settings("MQTT", "mqtt://[USER:PASSWORD@]HOST[:PORT]/TOPIC?SETTING=VALUE&..."),
      url(location, settings),
      patience(settings.take_patience()),
      tls(settings),
      client_id(settings.take("client_id").value_or("")) {
  const std::string version = settings.take("version").value_or("5");
  if (version != "5" && version != "3.1.1") settings.refuse("needs 5 or 3.1.1 for its version");
  is_v5 = version == "5";
  if (url.hosts.find(',') != std::string::npos) settings.refuse("has more than one host");
  const std::string& hosts = url.hosts;
  const bool is_bracketed = hosts.starts_with('[');
  const std::size_t colon = hosts.find(':', is_bracketed ? hosts.find(']') : 0);
  host = is_bracketed ? hosts.substr(1, hosts.find(']') - 1) : hosts.substr(0, colon);
  const int usual_port = url.scheme == "mqtts" ? 8883 : 1883;
  port = colon == std::string::npos ? usual_port : std::stoi(hosts.substr(colon + 1));
  if (!tls.is_empty() && url.scheme != "mqtts") settings.refuse("needs mqtts:// for TLS");
  const bool is_filter =
      mosquitto_sub_topic_check2(url.path.data(), url.path.size()) == MOSQ_ERR_SUCCESS &&
      mosquitto_validate_utf8(url.path.data(), static_cast<int>(url.path.size())) ==
          MOSQ_ERR_SUCCESS;
  if (url.path.empty() || !is_filter) {
    settings.refuse("needs a topic after its host, in which + and a last # are whole levels");
  }
}

std::string new_client_id() {
  constexpr std::size_t kPortableLength = 23;
  return ("stillwell" + random_id()).substr(0, kPortableLength);
}

Client::Client(const Address& address, const Session& session)
    : name_(address.url.name()), is_v5_(address.is_v5), handle_(new_handle(session, this)) {
  constexpr std::chrono::seconds kTimeout{10};
  constexpr int kWaitMs = 10;
  configure(address);
  set_callbacks();
  connect(address, session);
  for (const auto start = std::chrono::steady_clock::now(); !is_accepted_; poll(kWaitMs)) {
    if (std::chrono::steady_clock::now() - start > kTimeout) {
      throw Unavailable(name_ + ": cannot connect: the broker does not answer");
    }
  }
}

// Closing a socket that has unread data resets it, and the broker could then lose the last
// acknowledgements. So a copy of the socket stays open until the broker has closed its end.
Client::~Client() {
  constexpr int kLingerMs = 1000;
  const int socket = mosquitto_socket(handle_.get());
  if (socket < 0 || !is_accepted_ || unacknowledged_ > 0) return;
  const int copy = ::dup(socket);
  mosquitto_disconnect(handle_.get());
  mosquitto_loop_write(handle_.get(), 1);
  std::array<char, 16'384> ignored{};
  while (is_readable(copy, kLingerMs) && ::read(copy, ignored.data(), ignored.size()) > 0) {
  }
  ::close(copy);
}

void Client::configure(const Address& address) {
  mosquitto* const handle = handle_.get();
  const auto set = [&](int status) { check(status, "set up the connection"); };
  const auto unless_empty = [](const std::string& text) {
    return text.empty() ? nullptr : text.c_str();
  };
  set(mosquitto_threaded_set(handle, true));
  set(mosquitto_int_option(handle, MOSQ_OPT_PROTOCOL_VERSION,
                           is_v5_ ? MQTT_PROTOCOL_V5 : MQTT_PROTOCOL_V311));
  set(mosquitto_int_option(handle, MOSQ_OPT_RECEIVE_MAXIMUM, kReceiveMaximum));
  set(mosquitto_int_option(handle, MOSQ_OPT_TCP_NODELAY, 1));
  const ServerUrl& url = address.url;
  if (url.user) {
    set(mosquitto_username_pw_set(handle, url.user->c_str(),
                                  url.password ? url.password->c_str() : nullptr));
  }
  if (url.scheme != "mqtts") return;
  const TlsFiles& tls = address.tls;
  if (tls.ca.empty()) set(mosquitto_int_option(handle, MOSQ_OPT_TLS_USE_OS_CERTS, 1));
  if (tls.is_empty()) return;
  // The call needs a file or a folder of authorities, even when the system's are used.
  set(mosquitto_tls_set(handle, unless_empty(tls.ca), tls.ca.empty() ? "/etc/ssl/certs" : nullptr,
                        unless_empty(tls.cert), unless_empty(tls.key), nullptr));
}

void Client::set_callbacks() {
  using Properties = const mosquitto_property*;
  mosquitto* const handle = handle_.get();
  mosquitto_connect_v5_callback_set(
      handle, [](mosquitto*, void* self, int reason, int flags, Properties properties) {
        client_of(self).on_connect(reason, flags, properties);
      });
  mosquitto_subscribe_callback_set(
      handle, [](mosquitto*, void* self, int, int, const int* granted) {
        client_of(self).is_subscribed_ = true;
        if (*granted < kQos || *granted >= MQTT_RC_UNSPECIFIED) {
          client_of(self).note_refusal("subscribe with QoS 1",
                                       *granted < kQos ? MQTT_RC_QOS_NOT_SUPPORTED : *granted);
        }
      });
  mosquitto_message_callback_set(
      handle, [](mosquitto*, void* self, const mosquitto_message* message) {
        Client& client = client_of(self);
        const std::string_view payload{static_cast<const char*>(message->payload),
                                       static_cast<std::size_t>(message->payloadlen)};
        client.received_.push_back({message->topic, std::string{payload}, wall_clock()});
        if (message->qos > 0) ++client.unacknowledged_;
      });
  mosquitto_publish_v5_callback_set(handle,
                                    [](mosquitto*, void* self, int, int reason, Properties) {
                                      Client& client = client_of(self);
                                      if (reason >= MQTT_RC_UNSPECIFIED)
                                        client.note_refusal("publish", reason);
                                      if (!client.failure_) ++client.confirmed_;
                                    });
  mosquitto_log_callback_set(handle, [](mosquitto*, void* self, int level, const char* text) {
    std::string& logged = client_of(self).logged_;
    if (level == MOSQ_LOG_ERR && logged.empty()) logged = text;
  });
}

// The subscription is sent right behind the connection request. Any later, it could be queued
// behind the acknowledgement of a message from the resumed session.
void Client::connect(const Address& address, const Session& session) {
  constexpr std::uint32_t kNeverExpires = 0xFFFF'FFFF;
  mosquitto_property* properties = nullptr;
  if (is_v5_ && session.is_lasting) {
    check(
        mosquitto_property_add_int32(&properties, MQTT_PROP_SESSION_EXPIRY_INTERVAL, kNeverExpires),
        "connect");
  }
  const int status = mosquitto_connect_bind_v5(handle_.get(), address.host.c_str(), address.port,
                                               kKeepAliveSeconds, nullptr, properties);
  const int code = errno;
  mosquitto_property_free_all(&properties);
  errno = code;
  check(status, "connect");
  if (session.filter.empty()) return;
  // A resumed session has had the retained messages.
  check(mosquitto_subscribe_v5(handle_.get(), nullptr, session.filter.c_str(), kQos,
                               is_v5_ ? MQTT_SUB_OPT_SEND_RETAIN_NEW : 0, nullptr),
        "subscribe");
  // In this order, no message falls between an earlier filter and the new one.
  for (const std::string& earlier : session.earlier_filters) {
    check(mosquitto_unsubscribe(handle_.get(), nullptr, earlier.c_str()), "unsubscribe");
  }
}

void Client::on_connect(int reason, int flags, const mosquitto_property* properties) {
  if (reason != 0) {
    note_refusal("connect", reason);
    return;
  }
  is_accepted_ = true;
  has_resumed_session_ = (flags & 1) != 0;
  std::uint32_t limit = 0;
  if (mosquitto_property_read_int32(properties, MQTT_PROP_MAXIMUM_PACKET_SIZE, &limit, false) !=
      nullptr) {
    packet_limit_ = limit;
  }
}

void Client::note_refusal(std::string_view doing, int reason) {
  if (failure_) return;
  const std::string message = fmt::format(
      "{}: cannot {}: {}{}", name_, doing,
      reason >= MQTT_RC_UNSPECIFIED ? mosquitto_reason_string(reason)
                                    : mosquitto_connack_string(reason),
      reason == MQTT_RC_UNSUPPORTED_PROTOCOL_VERSION ? ". Add version=3.1.1 to the URL" : "");
  failure_ = is_passing_refusal(reason) ? std::make_exception_ptr(Unavailable(message))
                                        : std::make_exception_ptr(IoError(message, EACCES));
}

void Client::check(int status, std::string_view doing) {
  const int code = errno;
  if (failure_) std::rethrow_exception(failure_);
  if (status == MOSQ_ERR_SUCCESS) return;
  std::string reason =
      status == MOSQ_ERR_ERRNO ? std::generic_category().message(code) : mosquitto_strerror(status);
  if (!logged_.empty()) reason = logged_;
  const std::string message = fmt::format("{}: cannot {}: {}", name_, doing, reason);
  const bool is_permanent = reason.find("verif") != std::string::npos || status == MOSQ_ERR_INVAL ||
                            status == MOSQ_ERR_OVERSIZE_PACKET ||
                            status == MOSQ_ERR_QOS_NOT_SUPPORTED;
  if (is_permanent) throw IoError(message, EPROTO);
  throw Unavailable(message);
}

bool Client::poll(int wait_ms) {
  mosquitto* const handle = handle_.get();
  const char* const doing = is_accepted_ ? "reach the broker" : "connect";
  if (wait_ms > 0) check(mosquitto_loop_misc(handle), doing);
  const bool may_write = unacknowledged_ == 0;
  if (may_write && mosquitto_want_write(handle)) check(mosquitto_loop_write(handle, 1), doing);
  const int socket = mosquitto_socket(handle);
  if (socket < 0) check(MOSQ_ERR_CONN_LOST, doing);
  const bool awaits_room = is_accepted_ && may_write && mosquitto_want_write(handle);
  if (!is_readable(socket, wait_ms, awaits_room)) return false;
  check(mosquitto_loop_read(handle, 1), doing);
  return true;
}

void Client::acknowledge() {
  unacknowledged_ = 0;
  mosquitto_loop_write(handle_.get(), 1);
}

void Client::publish(const std::string& topic, std::string_view payload, bool retain) {
  check(mosquitto_publish(handle_.get(), nullptr, topic.c_str(), static_cast<int>(payload.size()),
                          payload.data(), kQos, retain),
        "publish");
}

}  // namespace stillwell::detail::mqtt
