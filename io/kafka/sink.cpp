// The store is the source of truth. Batch n is first committed to the outbox, and then published in
// a transaction with marker n. After any failure, a new producer with the same id ends the old
// producer's transaction, and the marker shows whether the batch must be sent again.

#include <deque>
#include <future>
#include <random>
#include <set>

#include <fmt/format.h>

#include "io/formats/codec.hpp"
#include "io/kafka/connector.hpp"
#include "io/kafka/markers.hpp"
#include "io/kafka/topic_monitor.hpp"
#include "state/format/layout.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail::kafka {
namespace {

constexpr std::size_t kOutboxBytes = std::size_t{8} << 20;
/// An upper bound on the header bytes of a message and its record batch.
constexpr std::size_t kFraming = 128;

std::size_t size_from(const std::optional<std::string>& text, std::size_t otherwise) {
  return static_cast<std::size_t>(
      parse_size(text.value_or("")).value_or(static_cast<std::int64_t>(otherwise)));
}

class KafkaSink final : public Sink {
 public:
  KafkaSink(Address address, const SinkOptions& options)
      : address_(std::move(address)),
        overwrite_(options.overwrite),
        is_dry_run_(options.is_dry_run) {}
  KafkaSink(const KafkaSink&) = delete;
  KafkaSink& operator=(const KafkaSink&) = delete;
  ~KafkaSink() override { KafkaSink::close(); }

  [[nodiscard]] std::string name() const override { return address_.name(); }
  [[nodiscard]] std::string_view syntax() const override { return "jsonl"; }
  [[nodiscard]] bool copies(std::span<const std::string> /*columns*/) const override {
    return true;
  }
  [[nodiscard]] bool wants_keys() const override { return true; }

  [[nodiscard]] std::string outbox() const override {
    return fmt::format("{}kafka/{}{}", kOutboxPrefix, address_.topic, suffix('/'));
  }

  bool open(const Positions& positions, const Layout& layout) override {
    writer_ = jsonl_writer(layout);
    buffer_.clear();
    markers_.reset();
    const auto found = positions.all().find(outbox());
    restore(found != positions.all().end() ? found->second : Value{});
    outboxes_at_open_ = outboxes_with_id(positions);
    is_started_ = false;
    is_rejects_ = layout.is_rejects;
    monitor_.reset();
    probe_ = std::make_unique<Client>(address_, Client::Setup{RD_KAFKA_PRODUCER});
    // The next steps would create a topic that is missing.
    if (is_dry_run_ && !(has_topic(address_.topic) && has_topic(address_.markers))) return true;
    retry(address_.first_timeout(), [&] {
      (void)probe_->partitions(address_.topic);
      constexpr std::size_t kDefaultLimit = 1'000'000;
      constexpr std::size_t kClientMaxLimit = 1'000'000'000;
      const auto own = address_.setting("message.max.bytes");
      const auto topics = probe_->topic_setting(address_.topic, "max.message.bytes");
      limit_ = std::min(size_from(topics, size_from(own, kDefaultLimit)),
                        size_from(own, kClientMaxLimit));
    });
    // In a group, the source's monitor also covers the sinks.
    if (!address_.partition) monitor_.emplace(*probe_, address_.topic);
    if (!layout.durable) return true;
    // Check before fencing, so that a job that is refused does not disturb a running job.
    markers_ = std::make_unique<Markers>(address_, id_);
    retry(address_.timeout,
          [&] { allow_mismatch_ = !matches_store(markers_->newest(), overwrite_); });
    return !unsent_ && !allow_mismatch_;
  }

  void start() override {
    is_started_ = true;
    if (!markers_) return;
    publish();
    allow_mismatch_ = false;
    unsent_.reset();
  }

  void write(const Output& output) override {
    lines_.clear();
    writer_->write(lines_, output);
    std::string_view rest = lines_.view();
    for (std::size_t row = 0; row < output.rows; ++row) {
      const std::string_view line = rest.substr(0, rest.find('\n'));
      rest.remove_prefix(line.size() + 1);
      const std::string_view key = output.keys.empty() ? std::string_view{} : output.keys[row];
      if (fits(key, line)) {
        append_message(key, line);
      } else if (is_rejects_) {
        append_truncated(output, row, key.size() < limit_ / 2 ? key : std::string_view{});
      } else {
        output.refuse(row, line,
                      fmt::format("its output has {}, and a message to {} may have {} with its "
                                  "framing (max.message.bytes)",
                                  counted(key.size() + line.size(), "byte"), name(),
                                  counted(limit_, "byte")));
      }
    }
  }

  [[nodiscard]] bool is_full() const override { return buffer_.size() >= kOutboxBytes; }

  void mark(Positions& positions, bool /*last*/) override {
    // A position that has appeared since `open` is the claim of another sink of this run.
    if (!is_started_ && markers_ && outboxes_with_id(positions) != outboxes_at_open_) {
      throw UsageError(fmt::format(
          "{} and another topic of this run both have the transactional.id {}. Give each its own",
          name(), quote(id_)));
    }
    if (publishing_.valid()) {
      publishing_.get();
      unsent_.reset();
    }
    if (buffer_.size() > 0) {
      ++marker_.batch;
      unsent_ = buffer_.view();
      buffer_.clear();
    }
    Value position =
        Value::object({{"batch", marker_.batch}, {"store", marker_.store}, {"id", id_}});
    if (unsent_) position.set(kOutboxCells, *unsent_);
    positions.set(outbox(), std::move(position));
  }

  void committed() override {
    if (unsent_) publishing_ = std::async(std::launch::async, [this] { publish(); });
  }

  void close() noexcept override {
    if (publishing_.valid()) std::exchange(publishing_, {}).wait();
    producer_.reset();
    monitor_.reset();
    probe_.reset();
  }

 private:
  [[nodiscard]] bool has_topic(const std::string& topic) const {
    bool exists = false;
    retry(address_.first_timeout(),
          [&] { exists = probe_->topic_setting(topic, "cleanup.policy").has_value(); });
    return exists;
  }

  [[nodiscard]] bool fits(std::string_view key, std::string_view value) const {
    return key.size() + value.size() + kFraming <= limit_;
  }

  void append_message(std::string_view key, std::string_view value) {
    append_length(buffer_, key.empty() ? 0 : key.size() + 1);
    buffer_.append(key);
    append_text_with_length(buffer_, value);
  }

  /// Buffers a rejected row, truncating its long strings until the message fits.
  void append_truncated(const Output& output, std::size_t row, std::string_view key) {
    for (std::size_t most = limit_; most > 0; most = most * 3 / 4) {
      std::deque<std::string> texts;
      std::deque<Cell> cells;
      std::vector<Column> columns;
      for (const Column& column : output.cells) {
        Cell& cell = cells.emplace_back(column.cell(row));
        if (const std::string_view* text = text_in(cell); text != nullptr && text->size() > most) {
          cell = std::string_view{texts.emplace_back(std::string{cut(*text, most)} + "...")};
        }
        columns.push_back(column_of(cell));
      }
      Buffer line;
      writer_->write(line, {.rows = 1, .cells = columns});
      if (!fits(key, line.view())) continue;
      append_message(key, line.view().substr(0, line.size() - 1));
      return;
    }
    throw UsageError(name() + ": its max.message.bytes is too small for any reject");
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

  void restore(const Value& position) {
    const std::optional<std::string> given = address_.setting("transactional.id");
    id_ = given.value_or(address_.job) + suffix('-');
    unsent_.reset();
    if (position.is_null()) {
      std::random_device random;
      marker_ = {fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random())};
      return;
    }
    marker_ = {position["store"].as_string(), position["batch"].as_integer()};
    if (!given) id_ = position["id"].as_string();
    const Value& cells = position[kOutboxCells];
    if (!cells.is_null()) unsent_ = cells.as_string();
  }

  /// Whether the marker agrees with the store. A mismatch throws, unless `allow_mismatch` is set.
  [[nodiscard]] bool matches_store(const std::optional<Marker>& found, bool allow_mismatch) const {
    const std::int64_t published = marker_.batch - (unsent_ ? 1 : 0);
    const std::int64_t batch = found ? found->batch : 0;
    std::string reason;
    if (found && found->store != marker_.store) {
      reason = fmt::format(
          "was written by another store, up to its batch {}. If that is another "
          "job's, give this one a transactional.id of its own",
          batch);
    } else if (batch > marker_.batch) {
      reason = fmt::format(
          "is ahead of the store: it has batches up to {}, and the store has "
          "committed only {}. Was the store restored from a backup?",
          batch, marker_.batch);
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
  void publish() {
    retry(address_.timeout, [&] {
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
    });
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
    if (!unsent_) return std::nullopt;
    if (!found || found->batch != marker_.batch) return 0;
    if (!markers_->newest_is_committed()) return static_cast<std::size_t>(found->from);
    return found->to == 0 ? std::nullopt : std::optional{static_cast<std::size_t>(found->to)};
  }

  /// How much a transaction can safely publish before it times out: 2 MB per second.
  [[nodiscard]] std::size_t transaction_bytes() const {
    constexpr std::size_t kDefaultTimeoutMs = 60'000;
    return std::min(2 * kOutboxBytes, 2000 * size_from(address_.setting("transaction.timeout.ms"),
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
    const std::string_view all = unsent_ ? std::string_view{*unsent_} : std::string_view{};
    const std::size_t most = markers_ ? from + transaction_bytes() : all.size();
    std::size_t to = from;
    for (ByteReader in{all.substr(from)}; !in.done() && to < most;) {
      const std::uint64_t length = in.take_length();
      const std::string_view key = length == 0 ? std::string_view{} : in.take(length - 1);
      // Messages without a key all go to partition 0, which keeps them in order.
      const std::string_view value = in.take_text();
      produce(topic, length == 0 ? 0 : RD_KAFKA_PARTITION_UA, key, value);
      to = static_cast<std::size_t>(value.data() + value.size() - all.data());
    }
    if (!markers_) {
      flush_all();
      return std::nullopt;
    }
    const bool is_last = to == all.size();
    const Marker marker{marker_.store, marker_.batch, static_cast<std::int64_t>(from),
                        is_last ? 0 : static_cast<std::int64_t>(to)};
    produce(producer_->topic(address_.markers), 0, id_, marker.text());
    // librdkafka retries for as long as the transaction may last. A shorter wait can confuse it.
    const Failure failure{rd_kafka_commit_transaction(producer_->get(), -1)};
    check_sent(kOk);
    producer_->check(failure, "commit a transaction");
    is_in_transaction_ = false;
    return is_last ? std::nullopt : std::optional{to};
  }

  void produce(const Topic& topic, std::int32_t partition, std::string_view key,
               std::string_view value) {
    while (rd_kafka_produce(topic.get(), partition, RD_KAFKA_MSG_F_COPY,
                            const_cast<char*>(value.data()), value.size(), key.data(), key.size(),
                            nullptr) != 0) {
      const Code code = rd_kafka_last_error();
      if (code != RD_KAFKA_RESP_ERR__QUEUE_FULL) check_sent(code);
      rd_kafka_poll(producer_->get(), 10);
    }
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
  bool is_rejects_ = false;
  bool is_started_ = false;
  std::set<std::string> outboxes_at_open_;
  /// The size limit of a message, in bytes.
  std::size_t limit_ = 0;
  std::unique_ptr<Client> probe_;
  std::optional<TopicMonitor> monitor_;
  std::unique_ptr<RowWriter> writer_;
  Buffer lines_;
  /// For each message: its key's length plus 1, or 0; the key; a length; and the value.
  Buffer buffer_;

  // Owned by the publishing thread while it runs.
  std::string id_;
  Marker marker_;
  std::optional<std::string> unsent_;
  bool allow_mismatch_ = false;
  bool is_in_transaction_ = false;
  std::unique_ptr<Markers> markers_;
  std::unique_ptr<Client> producer_;
  std::future<void> publishing_;
};

}  // namespace

std::unique_ptr<Sink> make_sink(Address address, const SinkOptions& options) {
  if (options.format.value_or(Format::Jsonl) != Format::Jsonl) {
    throw UsageError(address.name() + ": messages are JSON, and have no other format");
  }
  if (!address.key_column.empty() || !address.time_column.empty() || address.deletes_keys) {
    throw UsageError(
        address.name() +
        ": key=, time= and tombstones= are for an input. An output's key is the job's");
  }
  return std::make_unique<KafkaSink>(std::move(address), options);
}

}  // namespace stillwell::detail::kafka
