// The store is the source of truth. Batch n is first committed to the outbox, and then published in
// a transaction with marker n. After any failure, a new producer with the same id ends the old
// producer's transaction, and the marker shows whether the batch must be sent again.

#include <set>

#include <fmt/format.h>

#include "io/avro/output.hpp"
#include "io/kafka/connector.hpp"
#include "io/kafka/headers.hpp"
#include "io/kafka/markers.hpp"
#include "io/kafka/outbox.hpp"
#include "io/kafka/topic_monitor.hpp"
#include "io/messages/encoder.hpp"
#include "io/messages/publishing_sink.hpp"
#include "state/format/layout.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail::kafka {
namespace {

/// An upper bound on what a record and its batch add to a message's key, value and headers.
constexpr std::size_t kFraming = 128;

std::size_t size_from(const std::optional<std::string>& text, std::size_t otherwise) {
  return static_cast<std::size_t>(
      parse_size(text.value_or("")).value_or(static_cast<std::int64_t>(otherwise)));
}

class KafkaSink final : public PublishingSink {
 public:
  KafkaSink(Address address, const SinkOptions& options)
      : PublishingSink(address.name(), {address.timeout}),
        address_(std::move(address)),
        overwrite_(options.overwrite),
        is_dry_run_(options.is_dry_run) {}
  KafkaSink(const KafkaSink&) = delete;
  KafkaSink& operator=(const KafkaSink&) = delete;
  ~KafkaSink() override { close(); }

  [[nodiscard]] std::string_view syntax() const override { return "jsonl"; }
  [[nodiscard]] bool copies(std::span<const std::string> /*columns*/) const override {
    return true;
  }
  [[nodiscard]] bool wants_keys() const override { return true; }
  [[nodiscard]] bool wants_headers() const override { return address_.passes_headers; }

  [[nodiscard]] std::string outbox() const override {
    return fmt::format("{}kafka/{}{}", kOutboxPrefix, address_.topic, suffix('/'));
  }

  void start() override {
    is_started_ = true;
    // Even with nothing to send, the new producer must fence the old one and check the marker.
    if (markers_ && !stored().unsent) call_server([this](const auto& stop) { publish(stop); });
    PublishingSink::start();
    allow_mismatch_ = false;
  }

  void write(const Output& output) override {
    encoder_->encode(
        output, true, [&](std::size_t row, std::string_view key, std::string_view value) {
          OutboxMessage{key, value, output.headers.empty() ? "" : output.headers[row]}.write(
              add_row());
        });
  }

  void mark(Positions& positions, bool last) override {
    // A position that has appeared since `open` is the claim of another sink of this run.
    if (!is_started_ && markers_ && outboxes_with_id(positions) != outboxes_at_open_) {
      throw UsageError(fmt::format(
          "{} and another topic of this run both have the transactional.id {}. Give each its own",
          name(), quote(id_)));
    }
    PublishingSink::mark(positions, last);
  }

 private:
  void prepare(const Value& position) override {
    const std::optional<std::string> given = address_.setting("transactional.id");
    id_ = given || position.is_null() ? given.value_or(address_.job) + suffix('-')
                                      : position["id"].as_string();
    is_started_ = allow_mismatch_ = false;
    markers_.reset();
    probe_ = std::make_unique<Client>(address_, Client::Setup{RD_KAFKA_PRODUCER});
    // The next steps would create a topic that is missing.
    const bool stops_early =
        is_dry_run_ && !(has_topic(address_.topic) && has_topic(address_.markers));
    if (!stops_early) retry({address_.first_timeout()}, status(), [&] { limit_ = find_limit(); });
    make_encoder(position);
    if (stops_early) return;
    // In a group, the source's monitor also covers the sinks.
    if (!address_.partition) {
      monitor_.emplace(*probe_, address_, layout().is_rejects ? "rejects" : "output");
    }
    if (!layout().durable) return;
    // Check before fencing, so that a job that is refused does not disturb a running job.
    markers_ = std::make_unique<Markers>(address_, id_);
    call_server(
        [&](const auto&) { allow_mismatch_ = !matches_store(markers_->newest(), overwrite_); });
  }

  void inspect(const Positions& positions) override {
    outboxes_at_open_ = outboxes_with_id(positions);
  }
  [[nodiscard]] bool needs_start() const override { return allow_mismatch_; }

  void describe(Value& position) const override {
    position.set("id", id_);
    if (avro_) position.set("fields", avro_->position());
  }

  void disconnect() noexcept override {
    producer_.reset();
    monitor_.reset();
    probe_.reset();
    avro_.reset();
  }

  [[nodiscard]] bool has_topic(const std::string& topic) const {
    bool exists = false;
    retry({address_.first_timeout()}, status(),
          [&] { exists = probe_->topic_setting(topic, "cleanup.policy").has_value(); });
    return exists;
  }

  [[nodiscard]] std::size_t find_limit() const {
    (void)probe_->partitions(address_.topic);
    constexpr std::size_t kDefaultLimit = 1'000'000;
    constexpr std::size_t kClientMaxLimit = 1'000'000'000;
    const auto own = address_.setting("message.max.bytes");
    const auto topics = probe_->topic_setting(address_.topic, "max.message.bytes");
    return std::min(size_from(topics, size_from(own, kDefaultLimit)),
                    size_from(own, kClientMaxLimit));
  }

  void make_encoder(const Value& position) {
    MessageEncoder::Convert convert;
    if (address_.registry) {
      avro_ = std::make_unique<avro::AvroOutput>(
          avro::Registry::open(*address_.registry, layout().keep_waiting), layout(),
          position["fields"]);
      convert = std::bind_front(&avro::AvroOutput::encode, avro_.get());
    }
    encoder_ = std::make_unique<MessageEncoder>(
        layout(), name(),
        MessageEncoder::Limit{limit_ - std::min(limit_, kFraming), "max.message.bytes"},
        std::move(convert));
  }

  /// Capped below the five minutes after which librdkafka drops a message.
  [[nodiscard]] int timeout_ms() const {
    return static_cast<int>(std::min<Duration>(address_.timeout, std::chrono::minutes{4}) /
                            std::chrono::milliseconds{1});
  }
  [[nodiscard]] std::string suffix(char separator) const {
    return address_.partition ? fmt::format("{}{}", separator, *address_.partition) : "";
  }

  /// The names of the other topics' positions that have this sink's transactional id.
  [[nodiscard]] std::set<std::string> outboxes_with_id(const Positions& positions) const {
    const std::string prefix = fmt::format("{}kafka/", kOutboxPrefix);
    std::set<std::string> names;
    for (const auto& [other, position] : positions.all()) {
      if (other.starts_with(prefix) && other != outbox() && position["id"] == Value{id_}) {
        names.insert(other);
      }
    }
    return names;
  }

  /// Whether the marker agrees with the store. A mismatch throws, unless `allow_mismatch` is set.
  [[nodiscard]] bool matches_store(const std::optional<Marker>& found, bool allow_mismatch) const {
    const std::int64_t published = stored().batch - (stored().unsent ? 1 : 0);
    const std::int64_t batch = found ? found->batch : 0;
    std::string reason;
    if (found && found->store != stored().store) {
      reason = fmt::format(
          "was written by another store, up to its batch {}. If that is another "
          "job's, give this one a transactional.id of its own",
          batch);
    } else if (batch > stored().batch) {
      reason = fmt::format(
          "is ahead of the store: it has batches up to {}, and the store has "
          "committed only {}. Was the store restored from a backup?",
          batch, stored().batch);
    } else if (batch < published) {
      reason = fmt::format(
          "has batches only up to {}, and the store has published {}. Is this "
          "another cluster, or was the topic {} deleted?",
          batch, published, address_.markers);
    }
    if (reason.empty() || allow_mismatch) return reason.empty();
    throw UsageError(fmt::format(
        "{}, under the transactional.id {}, {}{} Nothing was published. To continue anyway, and "
        "perhaps repeat rows, add --overwrite (overwrite=True)",
        name(), quote(id_), reason, reason.ends_with('?') ? "" : "."));
  }

  /// Publishes the outbox. A commit timeout (outcome unknown) and an abortable error (outcome
  /// known) are both recovered from like a crash. Only a fenced producer must not restart.
  void publish(const std::stop_token& /*stop*/) override {
    try {
      std::optional<std::size_t> sent = producer_ ? 0 : connect();
      while (sent) sent = send(*sent);
    } catch (...) {
      // An open transaction would block the topic's readers until it timed out.
      if (std::exchange(is_in_transaction_, false)) {
        const Failure ignored{rd_kafka_abort_transaction(producer_->get(), Client::kRequestMs)};
      }
      producer_.reset();
      throw;
    }
  }

  /// Creates a producer. Returns the outbox offset to resume from, or nullopt if all was sent.
  std::optional<std::size_t> connect() {
    Settings fixed{{"enable.idempotence", "true"}, {"delivery.report.only.error", "true"}};
    // The client fills record batches to this size, and the topic's limit applies to whole batches.
    constexpr std::size_t kClientMinLimit = 1000;
    fixed["message.max.bytes"] = std::to_string(std::max(limit_, kClientMinLimit));
    if (markers_) fixed["transactional.id"] = id_;
    producer_.reset();
    producer_ = std::make_unique<Client>(
        address_, Client::Setup{RD_KAFKA_PRODUCER,
                                {{"partitioner", "murmur2_random"},
                                 {"queue.buffering.max.messages", "1000000"}},
                                fixed});
    if (!markers_) return 0;
    (void)producer_->partitions(address_.topic);
    (void)producer_->partitions(address_.markers);
    producer_->check(Failure{rd_kafka_init_transactions(producer_->get(), timeout_ms())},
                     "start transactions");
    const std::optional<Marker>& found = markers_->newest();
    if (!matches_store(found, allow_mismatch_)) return 0;
    if (!stored().unsent) return std::nullopt;
    if (!found || found->batch != stored().batch) return 0;
    if (!markers_->newest_is_committed()) return static_cast<std::size_t>(found->from);
    return found->to == 0 ? std::nullopt : std::optional{static_cast<std::size_t>(found->to)};
  }

  /// How much a transaction can safely publish before it times out: 2 MB per second.
  [[nodiscard]] std::size_t transaction_bytes() const {
    constexpr std::size_t kDefaultTimeoutMs = 60'000;
    constexpr std::size_t kMostBytes = std::size_t{16} << 20;
    return std::min(kMostBytes, 2000 * size_from(address_.setting("transaction.timeout.ms"),
                                                 kDefaultTimeoutMs));
  }

  /// Sends one transaction, starting at outbox offset `from`. Returns the same as `connect`.
  std::optional<std::size_t> send(std::size_t from) {
    if (markers_) {
      producer_->check(Failure{rd_kafka_begin_transaction(producer_->get())},
                       "begin a transaction");
      is_in_transaction_ = true;
    }
    const Topic topic = producer_->topic(address_.topic);
    const std::string_view all = unsent();
    const std::size_t most = markers_ ? from + transaction_bytes() : all.size();
    std::size_t to = from;
    for (ByteReader in{all.substr(from)}; !in.done() && to < most;) {
      const OutboxMessage message = OutboxMessage::read(in);
      // Messages without a key all go to partition 0, which keeps them in order.
      produce(topic, message.key.empty() ? 0 : RD_KAFKA_PARTITION_UA, message);
      to = static_cast<std::size_t>(message.value.data() + message.value.size() - all.data());
    }
    if (!markers_) {
      flush_all();
      return std::nullopt;
    }
    const bool is_last = to == all.size();
    const Marker marker{stored().store, stored().batch, static_cast<std::int64_t>(from),
                        is_last ? 0 : static_cast<std::int64_t>(to)};
    produce(producer_->topic(address_.markers), 0, {id_, marker.text(), {}});
    // librdkafka retries for as long as the transaction may last. A shorter wait can confuse it.
    const Failure failure{rd_kafka_commit_transaction(producer_->get(), -1)};
    check_sent(kOk);
    producer_->check(failure, "commit a transaction");
    is_in_transaction_ = false;
    return is_last ? std::nullopt : std::optional{to};
  }

  void produce(const Topic& topic, std::int32_t partition, const OutboxMessage& message) {
    const auto [key, value, header_bytes] = message;
    Headers headers = parse_headers(header_bytes);
    const auto attempt = [&] {
      return rd_kafka_producev(producer_->get(), RD_KAFKA_VTYPE_RKT, topic.get(),
                               RD_KAFKA_VTYPE_PARTITION, partition, RD_KAFKA_VTYPE_MSGFLAGS,
                               RD_KAFKA_MSG_F_COPY, RD_KAFKA_VTYPE_KEY, key.data(), key.size(),
                               RD_KAFKA_VTYPE_VALUE, value.data(), value.size(),
                               RD_KAFKA_VTYPE_HEADERS, headers.get(), RD_KAFKA_VTYPE_END);
    };
    for (Code code = attempt(); code != kOk; code = attempt()) {
      if (code != RD_KAFKA_RESP_ERR__QUEUE_FULL) check_sent(code);
      rd_kafka_poll(producer_->get(), 10);
    }
    (void)headers.release();  // NOLINT(bugprone-unused-return-value): the message owns them now.
  }

  void check_sent(Code code) {
    rd_kafka_poll(producer_->get(), 0);
    // Prefer the transaction's error, which is more specific: it shows fencing, for example.
    const Code undelivered = producer_->undelivered();
    if (markers_ ? is_permanent(undelivered) : undelivered != kOk) code = undelivered;
    if (code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE) {
      producer_->check(code, "publish",
                       "a committed row is too large. Raise the topic's max.message.bytes, and run "
                       "the job again");
    }
    producer_->check(code, "publish");
  }

  /// Without a store there is no marker, so a retry could duplicate rows. Failures are final.
  void flush_all() {
    const Code code = rd_kafka_flush(producer_->get(), timeout_ms());
    try {
      check_sent(code);
    } catch (const Unavailable& error) {
      throw IoError(error.what(), error.code());
    }
  }

  Address address_;
  bool overwrite_;
  bool is_dry_run_;
  bool is_started_ = false;
  std::set<std::string> outboxes_at_open_;
  /// The size limit of a message, in bytes.
  std::size_t limit_ = 0;
  std::unique_ptr<Client> probe_;
  std::optional<TopicMonitor> monitor_;
  /// Null unless the messages are Avro.
  std::unique_ptr<avro::AvroOutput> avro_;
  std::unique_ptr<MessageEncoder> encoder_;

  // Owned by the publishing thread while it runs.
  std::string id_;
  bool allow_mismatch_ = false;
  bool is_in_transaction_ = false;
  std::unique_ptr<Markers> markers_;
  std::unique_ptr<Client> producer_;
};

}  // namespace

std::unique_ptr<Sink> make_sink(Address address, const SinkOptions& options) {
  check_message_options(address.name(), options);
  if (!address.key_column.empty() || !address.time_column.empty() || address.deletes_keys ||
      !address.header_columns.empty()) {
    throw UsageError(
        address.name() +
        ": key=, time=, header= and tombstones= are for an input. An output's key is the job's");
  }
  return std::make_unique<KafkaSink>(std::move(address), options);
}

}  // namespace stillwell::detail::kafka
