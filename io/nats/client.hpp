#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <nats/nats.h>

#include "io/messages/handle.hpp"
#include "io/messages/url.hpp"

namespace stillwell::detail::nats {

using Message = Handle<natsMsg, natsMsg_Destroy>;
using Subscription = Handle<natsSubscription, natsSubscription_Destroy>;
using StreamInfo = Handle<jsStreamInfo, jsStreamInfo_Destroy>;

/// The part of a `nats://` URL that inputs and outputs have in common.
struct Address {
  explicit Address(const std::string& location);

  /// The caller takes its own settings, and then calls `finish`.
  UrlSettings settings;
  /// Its path is a subject, or else the name of a stream.
  ServerUrl url;
  Duration patience;
  TlsFiles tls;
  bool uses_tls;
  std::string credentials_file;
  std::string domain;
};

/// A stream, and the subjects in it that a URL means.
struct Selection {
  std::string stream;
  /// `>` for all of the stream's subjects.
  std::string subject;
};

inline std::string_view payload_of(const natsMsg& message) {
  return {natsMsg_GetData(&message), static_cast<std::size_t>(natsMsg_GetDataLength(&message))};
}

/// One connection to JetStream. It never reconnects, because libnats would then drop or replay
/// buffered messages on its own. Every call throws `Unavailable` if a new client may succeed.
class Client {
 public:
  /// The timeout of one request.
  static constexpr std::int64_t kRequestMs = 5000;

  explicit Client(const Address& address);

  /// The stream that has the URL's subject, or else the stream of that name, if there is one.
  [[nodiscard]] std::optional<Selection> select() const;
  /// The message for a `select` that found nothing.
  [[nodiscard]] std::string no_stream() const;
  [[nodiscard]] StreamInfo info(const std::string& stream) const;
  /// Each returns null if there is no such message.
  [[nodiscard]] Message message_at(const std::string& stream, std::uint64_t sequence) const;
  [[nodiscard]] Message last_message(const Selection& selection) const;

  /// Subscribes to the selected messages from a sequence on, with an ordered consumer. It needs no
  /// acknowledgements, and the server removes it when this client is gone.
  [[nodiscard]] Subscription read_from(const Selection& selection, std::uint64_t sequence,
                                       bool headers_only = false) const;
  /// Returns null if no message arrives in time.
  [[nodiscard]] Message next(natsSubscription& subscription, std::int64_t wait_ms) const;

  [[nodiscard]] natsConnection* connection() const { return connection_.get(); }
  void check(natsStatus status, std::string_view doing) const;

 private:
  [[nodiscard]] Message found(natsStatus status, natsMsg* message) const;

  std::string name_;
  std::string path_;
  Handle<natsConnection, natsConnection_Destroy> connection_;
  Handle<jsCtx, jsCtx_Destroy> jetstream_;
};

}  // namespace stillwell::detail::nats
