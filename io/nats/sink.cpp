// Each row's message id is the outbox's name, the row's number and a hash of its bytes, so the
// server drops a repeat, and only that, within the stream's duplicate window. A job can be down for
// longer than that, so a batch that may have been partly sent is first looked up in the stream.

#include <algorithm>
#include <charconv>

#include <fmt/format.h>

#include "core/data/checksum.hpp"
#include "io/messages/encoder.hpp"
#include "io/messages/message_sink.hpp"
#include "io/nats/client.hpp"
#include "io/nats/connector.hpp"
#include "state/format/layout.hpp"

namespace stillwell::detail::nats {
namespace {

constexpr const char* kIdHeader = "Nats-Msg-Id";
/// An upper bound on the size of a message's headers, which count towards its limit.
constexpr std::int64_t kHeaderBytes = 96;

class NatsSink final : public MessageSink {
 public:
  NatsSink(const Address& address, bool overwrite)
      : MessageSink(address.url.name(), {address.patience}),
        address_(address),
        overwrite_(overwrite) {}
  NatsSink(const NatsSink&) = delete;
  NatsSink& operator=(const NatsSink&) = delete;
  ~NatsSink() override { close(); }

  [[nodiscard]] std::string outbox() const override {
    return fmt::format("{}nats/{}", kOutboxPrefix, address_.url.path);
  }

 private:
  void prepare(const Value& position) override {
    may_be_sent_ = stored().unsent.has_value();
    call_server([&](const std::stop_token& /*stop*/) {
      const Client client{address_};
      const std::optional<Selection> selection = client.select();
      if (!selection) throw UsageError(client.no_stream());
      const StreamInfo stream = client.info(selection->stream);
      selection_ = {selection->stream, subject_in(*selection, *stream->Config)};
      check_not_ahead(client);
      after_ = may_be_sent_ ? static_cast<std::uint64_t>(position["after"].as_integer())
                            : stream->State.LastSeq;
      can_look_up_ = stream->Config->Retention != js_WorkQueuePolicy;
      // A full stream that refuses one message might take the next, out of order.
      constexpr std::size_t kWindow = 4000;
      window_ = stream->Config->Discard == js_DiscardNew ? 1 : kWindow;

      const std::int64_t own = stream->Config->MaxMsgSize;
      const std::int64_t servers = natsConnection_GetMaxPayload(client.connection());
      const bool is_own = own > 0 && own < servers;
      const std::int64_t room = std::max<std::int64_t>((is_own ? own : servers) - kHeaderBytes, 0);
      set_size_limit({static_cast<std::size_t>(room), is_own ? "max_msg_size" : "max_payload"});
    });
  }

  /// A URL that names a stream means the stream's only subject.
  [[nodiscard]] std::string subject_in(const Selection& selection,
                                       const jsStreamConfig& stream) const {
    std::string subject = selection.subject;
    if (subject == ">" && stream.SubjectsLen == 1) subject = stream.Subjects[0];
    if (subject.find_first_of("*>") != std::string::npos) {
      throw UsageError(name() + ": an output needs one subject, without wildcards");
    }
    if (stream.NoAck) throw UsageError(name() + ": the stream does not acknowledge messages");
    return subject;
  }

  void check_not_ahead(const Client& client) const {
    const Message last = client.last_message(selection_);
    if (overwrite_ || !last || row_of(*last) <= stored().rows) return;
    throw UsageError(fmt::format(
        "{} is ahead of the store: it has rows up to {}, and the store has committed only {}. Was "
        "the store restored from a backup? Nothing was published. To continue anyway, and perhaps "
        "repeat rows, add --overwrite (overwrite=True)",
        name(), row_of(*last), stored().rows));
  }

  /// The number of the row that a message has, or 0 if it is not from this outbox.
  [[nodiscard]] std::int64_t row_of(natsMsg& message) const {
    const char* header = nullptr;
    if (natsMsgHeader_Get(&message, kIdHeader, &header) != NATS_OK) return 0;
    const std::string_view id = header;
    const std::string prefix = stored().store + '-';
    std::int64_t row = 0;
    if (id.starts_with(prefix))
      std::from_chars(id.data() + prefix.size(), id.data() + id.size(), row);
    return row;
  }

  void describe(Value& position) const override { position.set("after", after_); }

  void disconnect() noexcept override {
    replies_.reset();
    client_.reset();
  }

  void publish(const std::stop_token& /*stop*/) override {
    try {
      if (!client_) connect();
      std::vector<bool> is_sent(static_cast<std::size_t>(stored().rows - stored().rows_before));
      if (std::exchange(may_be_sent_, true) && can_look_up_) look_up(is_sent);
      send(is_sent);
      may_be_sent_ = false;
    } catch (...) {
      disconnect();
      throw;
    }
  }

  void connect() {
    client_ = std::make_unique<Client>(address_);
    inbox_ = "_INBOX." + random_id();
    natsSubscription* replies = nullptr;
    client_->check(natsConnection_SubscribeSync(&replies, client_->connection(), inbox_.c_str()),
                   "subscribe");
    replies_.reset(replies);
  }

  /// Marks the batch's rows that the stream has.
  void look_up(std::vector<bool>& is_sent) {
    const Message last = client_->last_message(selection_);
    const std::uint64_t end = last ? natsMsg_GetSequence(last.get()) : 0;
    if (end <= after_) return;
    const Subscription reader = client_->read_from(selection_, after_ + 1, /*headers_only=*/true);
    for (std::uint64_t sequence = 0; sequence < end;) {
      const Message message = receive(*reader);
      jsMsgMetaData* data = nullptr;
      client_->check(natsMsg_GetMetaData(&data, message.get()), "read");
      sequence = data->Sequence.Stream;
      jsMsgMetaData_Destroy(data);
      const std::int64_t index = row_of(*message) - stored().rows_before - 1;
      if (index >= 0 && index < std::ssize(is_sent))
        is_sent[static_cast<std::size_t>(index)] = true;
    }
  }

  void send(const std::vector<bool>& is_sent) {
    std::size_t in_flight = 0;
    std::uint64_t newest = after_;
    const auto await_until = [&](std::size_t most) {
      for (; in_flight > most; --in_flight) newest = await_acknowledgement();
    };
    std::string id;
    ByteReader in{unsent()};
    for (std::size_t index = 0; index < is_sent.size(); ++index) {
      const std::string_view payload = in.take_text();
      if (is_sent[index]) continue;
      if (in_flight == window_) await_until(window_ / 2);
      id.clear();
      fmt::format_to(std::back_inserter(id), "{}-{}-{:08x}", stored().store,
                     stored().rows_before + static_cast<std::int64_t>(index) + 1,
                     hash_bytes(payload) >> 32);
      natsMsg* message = nullptr;
      client_->check(natsMsg_Create(&message, selection_.subject.c_str(), inbox_.c_str(),
                                    payload.data(), static_cast<int>(payload.size())),
                     "publish");
      const Message owned{message};
      client_->check(natsMsgHeader_Set(message, kIdHeader, id.c_str()), "publish");
      client_->check(natsConnection_PublishMsg(client_->connection(), message), "publish");
      ++in_flight;
    }
    await_until(0);
    after_ = newest;
  }

  /// Returns the sequence that the stream gave the oldest message in flight.
  std::uint64_t await_acknowledgement() {
    constexpr std::string_view kSequence = R"("seq":)";
    const Message reply = receive(*replies_);
    const std::string_view text = payload_of(*reply);
    std::uint64_t sequence = 0;
    if (const std::size_t at = text.find(kSequence); at != std::string_view::npos) {
      std::from_chars(text.data() + at + kSequence.size(), text.data() + text.size(), sequence);
    }
    if (sequence > 0) return sequence;
    // A stream that is full or out of resources may recover, and any other refusal may be mended.
    throw Unavailable(fmt::format("{}: the stream refused a message: {}", name(), text));
  }

  Message receive(natsSubscription& subscription) {
    Message message = client_->next(subscription, Client::kRequestMs);
    if (!message) client_->check(NATS_TIMEOUT, "publish");
    return message;
  }

  Address address_;
  bool overwrite_;
  Selection selection_;
  bool can_look_up_ = false;
  /// The most messages that await their acknowledgements.
  std::size_t window_ = 1;

  // Owned by the publishing thread while it runs.
  std::unique_ptr<Client> client_;
  Subscription replies_;
  std::string inbox_;
  /// A sequence that is before all messages of the unsent batch.
  std::uint64_t after_ = 0;
  bool may_be_sent_ = false;
};

}  // namespace

std::unique_ptr<Sink> make_sink(const Endpoint& output, const SinkOptions& options) {
  const Address address{output.location};
  check_message_options(address.url.name(), options);
  address.settings.finish();
  return std::make_unique<NatsSink>(address, options.overwrite);
}

}  // namespace stillwell::detail::nats
