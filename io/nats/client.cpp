#include "io/nats/client.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include <fmt/format.h>

#include "core/os/connection_status.hpp"

namespace stillwell::detail::nats {
namespace {

bool is_subject(std::string_view text) {
  const bool has_space = std::ranges::any_of(text, [](unsigned char c) { return c <= ' '; });
  return !text.empty() && !has_space && !text.starts_with('.') && !text.ends_with('.') &&
         text.find("..") == std::string_view::npos;
}

bool is_permanent(natsStatus status) {
  constexpr std::array kStatuses{NATS_CONNECTION_AUTH_FAILED,
                                 NATS_NOT_PERMITTED,
                                 NATS_SECURE_CONNECTION_WANTED,
                                 NATS_SECURE_CONNECTION_REQUIRED,
                                 NATS_SSL_ERROR,
                                 NATS_INVALID_SUBJECT,
                                 NATS_INVALID_ARG,
                                 NATS_MAX_PAYLOAD,
                                 NATS_NO_SERVER_SUPPORT};
  return std::ranges::count(kStatuses, status) > 0;
}

/// The calling thread's last error, without the place in libnats's source that precedes it.
std::string error_text(natsStatus status) {
  natsStatus last = NATS_OK;
  const char* const detailed = nats_GetLastError(&last);
  const std::string_view text = detailed != nullptr && last == status ? detailed : "";
  const std::size_t start = text.find("): ");
  const bool is_plain = start == std::string_view::npos || status == NATS_NO_SERVER;
  return std::string{is_plain ? natsStatus_GetText(status) : text.substr(start + 3)};
}

}  // namespace

Address::Address(const std::string& location)
    : settings("NATS", "nats://[USER:PASSWORD@]HOST[:PORT]/SUBJECT?SETTING=VALUE&..."),
      url(location, settings),
      patience(settings.take_patience()),
      tls(settings),
      uses_tls(settings.take_flag("tls") || !tls.is_empty()),
      credentials_file(settings.take("credentials_file").value_or("")),
      domain(settings.take("domain").value_or("")) {
  if (!is_subject(url.path)) settings.refuse("needs a subject or a stream after its host");
}

Client::Client(const Address& address) : name_(address.url.name()), path_(address.url.path) {
  natsOptions* options = nullptr;
  const auto set = [&](natsStatus status) { check(status, "set up the connection"); };
  set(natsOptions_Create(&options));
  const Handle<natsOptions, natsOptions_Destroy> owned{options};

  std::vector<std::string> servers;
  for (std::string_view rest = address.url.hosts; !rest.empty();) {
    const std::string_view host = rest.substr(0, rest.find(','));
    servers.push_back(fmt::format("nats://{}", host));
    rest.remove_prefix(std::min(rest.size(), host.size() + 1));
  }
  std::vector<const char*> pointers(servers.size());
  std::ranges::transform(servers, pointers.begin(), &std::string::c_str);
  set(natsOptions_SetServers(options, pointers.data(), static_cast<int>(pointers.size())));
  set(natsOptions_SetName(options, "stillwell"));
  set(natsOptions_SetAllowReconnect(options, false));
  set(natsOptions_SetTimeout(options, kRequestMs));
  set(natsOptions_SetWriteDeadline(options, kRequestMs));
  // The default handler prints to standard error. `check` reports the connection's last error.
  set(natsOptions_SetErrorHandler(
      options, [](natsConnection*, natsSubscription*, natsStatus, void*) {}, nullptr));

  const ServerUrl& url = address.url;
  if (url.user) {
    set(url.password ? natsOptions_SetUserInfo(options, url.user->c_str(), url.password->c_str())
                     : natsOptions_SetToken(options, url.user->c_str()));
  }
  if (!address.credentials_file.empty()) {
    set(natsOptions_SetUserCredentialsFromFiles(options, address.credentials_file.c_str(),
                                                nullptr));
  }
  const TlsFiles& tls = address.tls;
  if (address.uses_tls) set(natsOptions_SetSecure(options, true));
  if (!tls.ca.empty()) set(natsOptions_LoadCATrustedCertificates(options, tls.ca.c_str()));
  if (!tls.cert.empty()) {
    set(natsOptions_LoadCertificatesChain(options, tls.cert.c_str(), tls.key.c_str()));
  }

  natsConnection* connection = nullptr;
  check(natsConnection_Connect(&connection, options), "connect");
  connection_.reset(connection);
  jsOptions settings;
  jsOptions_Init(&settings);
  settings.Wait = kRequestMs;
  if (!address.domain.empty()) settings.Domain = address.domain.c_str();
  jsCtx* jetstream = nullptr;
  set(natsConnection_JetStream(&jetstream, connection, &settings));
  jetstream_.reset(jetstream);
}

void Client::check(natsStatus status, std::string_view doing) const {
  if (status == NATS_OK) return;
  std::string reason = status == NATS_NO_RESPONDERS
                           ? "JetStream does not answer. Is it enabled, with nats-server -js?"
                           : error_text(status);
  // The server reports a forbidden subject on its own, and the request only times out.
  const char* text = nullptr;
  if (connection_ && natsConnection_GetLastError(connection(), &text) == NATS_NOT_PERMITTED) {
    status = NATS_NOT_PERMITTED;
    reason = text;
  }
  const std::string message = fmt::format("{}: cannot {}: {}", name_, doing, reason);
  // A TLS error on an open connection is only its end.
  if (is_permanent(status) && (status != NATS_SSL_ERROR || !connection_)) {
    throw IoError(message, EPROTO);
  }
  throw Unavailable(message);
}

std::optional<Selection> Client::select() const {
  const auto streams_with = [&](const char* subject) {
    jsOptions options;
    jsOptions_Init(&options);
    options.Stream.Info.SubjectsFilter = subject;
    jsStreamNamesList* list = nullptr;
    const natsStatus status = js_StreamNames(&list, jetstream_.get(), &options, nullptr);
    const Handle<jsStreamNamesList, jsStreamNamesList_Destroy> owned{list};
    if (status != NATS_NOT_FOUND) check(status, "find the stream");
    return owned ? std::vector<std::string>(list->List, list->List + list->Count)
                 : std::vector<std::string>{};
  };
  const std::vector<std::string> streams = streams_with(path_.c_str());
  if (streams.size() > 1) {
    throw UsageError(
        fmt::format("{}: the subject is in the streams {} and {}. Give each its own URL", name_,
                    streams[0], streams[1]));
  }
  if (!streams.empty()) return Selection{streams.front(), path_};
  if (path_.find_first_of(".*>/\\") != std::string::npos) return std::nullopt;
  jsStreamInfo* info = nullptr;
  const natsStatus status =
      js_GetStreamInfo(&info, jetstream_.get(), path_.c_str(), nullptr, nullptr);
  const StreamInfo owned{info};
  if (status == NATS_NOT_FOUND) return std::nullopt;
  check(status, "find the stream");
  return Selection{path_, ">"};
}

std::string Client::no_stream() const {
  return fmt::format(
      "{}: no stream has that subject or that name. Make one, as with `nats stream add`", name_);
}

StreamInfo Client::info(const std::string& stream) const {
  jsStreamInfo* info = nullptr;
  check(js_GetStreamInfo(&info, jetstream_.get(), stream.c_str(), nullptr, nullptr),
        "describe the stream " + stream);
  return StreamInfo{info};
}

Message Client::found(natsStatus status, natsMsg* message) const {
  if (status != NATS_NOT_FOUND) check(status, "look up a message");
  return Message{message};
}

Message Client::message_at(const std::string& stream, std::uint64_t sequence) const {
  natsMsg* message = nullptr;
  const natsStatus status =
      js_GetMsg(&message, jetstream_.get(), stream.c_str(), sequence, nullptr, nullptr);
  return found(status, message);
}

Message Client::last_message(const Selection& selection) const {
  natsMsg* message = nullptr;
  const natsStatus status = js_GetLastMsg(&message, jetstream_.get(), selection.stream.c_str(),
                                          selection.subject.c_str(), nullptr, nullptr);
  return found(status, message);
}

Subscription Client::read_from(const Selection& selection, std::uint64_t sequence,
                               bool headers_only) const {
  jsSubOptions options;
  jsSubOptions_Init(&options);
  options.Stream = selection.stream.c_str();
  options.Ordered = true;
  options.Config.DeliverPolicy = js_DeliverByStartSequence;
  options.Config.OptStartSeq = sequence;
  options.Config.HeadersOnly = headers_only;
  natsSubscription* subscription = nullptr;
  check(js_SubscribeSync(&subscription, jetstream_.get(), selection.subject.c_str(), nullptr,
                         &options, nullptr),
        "subscribe");
  Subscription owned{subscription};
  // The server's flow control bounds the queue. At libnats's own limit, messages would be dropped.
  check(natsSubscription_SetPendingLimits(subscription, -1, -1), "subscribe");
  return owned;
}

Message Client::next(natsSubscription& subscription, std::int64_t wait_ms) const {
  natsMsg* message = nullptr;
  const natsStatus status = natsSubscription_NextMsg(&message, &subscription, wait_ms);
  if (status != NATS_TIMEOUT) check(status, "read");
  return Message{message};
}

}  // namespace stillwell::detail::nats
