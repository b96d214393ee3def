// The store is the truth. A commit has batch n in its outbox; only then does one transaction
// publish batch n with marker n. After a crash or any failure, a new producer under the same id
// ends the old one's transaction, and the marker says whether the batch is to be sent again.

#include <future>
#include <random>

#include <fmt/format.h>

#include "io/codec.hpp"
#include "io/kafka/ends.hpp"
#include "io/kafka/markers.hpp"
#include "state/layout.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::kafka {
namespace {

using detail::append_length;
using detail::append_text_with_length;
using detail::Buffer;
using detail::ByteReader;
using detail::quote;

constexpr std::size_t kOutboxBytes = std::size_t{8} << 20;

std::string new_identity() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
}

class KafkaSink final : public Sink {
 public:
  KafkaSink(Address address, bool overwrite)
      : address_(std::move(address)), overwrite_(overwrite) {}
  KafkaSink(const KafkaSink&) = delete;
  KafkaSink& operator=(const KafkaSink&) = delete;
  ~KafkaSink() override { KafkaSink::close(); }

  [[nodiscard]] std::string name() const override { return address_.name(); }
  [[nodiscard]] std::string_view syntax() const override { return "jsonl"; }
  [[nodiscard]] bool copies(std::span<const std::string> /*columns*/) const override {
    return true;
  }
  [[nodiscard]] bool wants_keys() const override { return true; }

  bool open(const Positions& positions, const Layout& layout) override {
    writer_ = detail::jsonl_writer(layout);
    taken_.clear();
    markers_.reset();
    const auto found = positions.all().find(position_name());
    take_up(found != positions.all().end() ? found->second : Value{});
    const Client probe{address_, {RD_KAFKA_PRODUCER}};
    persist(address_.first_patience(), [&] { (void)probe.partitions(address_.topic); });
    if (!layout.durable) return true;
    // This look comes before the fencing, so that a job that is refused disturbs no other.
    markers_ = std::make_unique<Markers>(address_, id_);
    persist(address_.patience, [&] { adopts_ = !fits(markers_->newest(), overwrite_); });
    return !unsent_ && !adopts_;
  }

  void start() override {
    if (!markers_) return;
    publish();
    adopts_ = false;
    unsent_.reset();
  }

  void write(const Output& output) override {
    lines_.clear();
    writer_->write(lines_, output);
    std::string_view rest = lines_.view();
    for (std::size_t row = 0; row < output.rows; ++row) {
      const std::string_view line = rest.substr(0, rest.find('\n'));
      rest.remove_prefix(line.size() + 1);
      append_length(taken_, output.keys.empty() ? 0 : output.keys[row].size() + 1);
      if (!output.keys.empty()) taken_.append(output.keys[row]);
      append_text_with_length(taken_, line);
    }
  }

  [[nodiscard]] bool is_full() const override { return taken_.size() >= kOutboxBytes; }

  void mark(Positions& positions, bool /*last*/) override {
    if (publishing_.valid()) {
      publishing_.get();
      unsent_.reset();
    }
    if (taken_.size() > 0) {
      ++marker_.batch;
      unsent_ = taken_.view();
      taken_.clear();
    }
    Value position =
        Value::object({{"batch", marker_.batch}, {"store", marker_.store}, {"id", id_}});
    if (unsent_) position.set(detail::kOutboxCells, *unsent_);
    positions.set(position_name(), std::move(position));
  }

  void committed() override {
    if (unsent_) publishing_ = std::async(std::launch::async, [this] { publish(); });
  }

  void close() noexcept override {
    if (publishing_.valid()) std::exchange(publishing_, {}).wait();
    producer_.reset();
  }

 private:
  /// It is less than the five minutes after which librdkafka drops a message.
  [[nodiscard]] int patience_ms() const {
    return static_cast<int>(std::min<Duration>(address_.patience, std::chrono::minutes{4}) /
                            std::chrono::milliseconds{1});
  }
  [[nodiscard]] std::string suffix(char separator) const {
    return address_.partition ? fmt::format("{}{}", separator, *address_.partition) : "";
  }
  [[nodiscard]] std::string position_name() const {
    return fmt::format("{}kafka/{}{}", detail::kOutboxPrefix, address_.topic, suffix('/'));
  }

  void take_up(const Value& position) {
    const std::optional<std::string> given = address_.setting("transactional.id");
    id_ = given.value_or(address_.job) + suffix('-');
    unsent_.reset();
    if (position.is_null()) {
      marker_ = {new_identity()};
      return;
    }
    marker_ = {position["store"].as_string(), position["batch"].as_integer()};
    if (!given) id_ = position["id"].as_string();
    const Value& cells = position[detail::kOutboxCells];
    if (!cells.is_null()) unsent_ = cells.as_string();
  }

  /// Whether the topic is as the store left it. Throws if not, unless it is to be taken as it is.
  [[nodiscard]] bool fits(const std::optional<Marker>& found, bool adopts) const {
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
    if (reason.empty() || adopts) return reason.empty();
    throw UsageError(fmt::format(
        "{}, under the transactional.id {}, {}{} Nothing was published. To go on all the same, and "
        "perhaps repeat rows, add --overwrite (overwrite=True)",
        name(), quote(id_), reason, reason.ends_with('?') ? "" : "."));
  }

  /// A commit that times out has an unknown outcome, and an abortable error a known one. Both are
  /// settled as a crash is. Only a fenced producer must not start again.
  void publish() {
    persist(address_.patience, [&] {
      try {
        if (producer_ || connect()) send();
      } catch (...) {
        producer_.reset();
        throw;
      }
    });
  }

  /// False if there is nothing to send.
  bool connect() {
    Settings fixed{{"enable.idempotence", "true"}, {"delivery.report.only.error", "true"}};
    if (markers_) fixed["transactional.id"] = id_;
    producer_.reset();
    producer_ = std::make_unique<Client>(
        address_, Client::Setup{RD_KAFKA_PRODUCER,
                                {{"partitioner", "murmur2_random"},
                                 {"queue.buffering.max.messages", "1000000"}},
                                fixed});
    if (!markers_) return true;
    (void)producer_->partitions(address_.topic);
    (void)producer_->partitions(address_.markers);
    producer_->check(Failure{rd_kafka_init_transactions(producer_->get(), patience_ms())},
                     "start transactions");
    const std::optional<Marker>& found = markers_->newest();
    if (!fits(found, adopts_)) return true;
    return unsent_ && !(found == marker_ && markers_->newest_is_committed());
  }

  void send() {
    if (markers_) {
      producer_->check(Failure{rd_kafka_begin_transaction(producer_->get())},
                       "begin a transaction");
    }
    const Topic topic = producer_->topic(address_.topic);
    for (ByteReader in{unsent_ ? *unsent_ : std::string_view{}}; !in.done();) {
      const std::uint64_t length = in.take_length();
      const std::string_view key = length == 0 ? std::string_view{} : in.take(length - 1);
      // With no key there is one order, and so one partition.
      produce(topic, length == 0 ? 0 : RD_KAFKA_PARTITION_UA, key, in.take_text());
    }
    if (!markers_) {
      flush_all();
      return;
    }
    produce(producer_->topic(address_.markers), 0, id_, marker_.text());
    // librdkafka retries for as long as the transaction may last. A shorter wait can confuse it.
    const Failure failure{rd_kafka_commit_transaction(producer_->get(), -1)};
    check_sent(kOk);
    producer_->check(failure, "commit a transaction");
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
    // A transaction's own failure says more, such as that it was fenced.
    const Code undelivered = producer_->undelivered();
    if (markers_ ? is_lasting(undelivered) : undelivered != kOk) code = undelivered;
    if (code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE) {
      producer_->check(code, "publish",
                       "a row is too large. Raise message.max.bytes, and the topic's "
                       "max.message.bytes, and run the job again");
    }
    producer_->check(code, "publish");
  }

  /// With no store there is no marker, so a new producer could only send the rows twice.
  void flush_all() {
    const Code code = rd_kafka_flush(producer_->get(), patience_ms());
    try {
      check_sent(code);
    } catch (const Unavailable& error) {
      throw IoError(error.what(), error.code());
    }
  }

  Address address_;
  bool overwrite_;
  std::unique_ptr<detail::RowWriter> writer_;
  Buffer lines_;
  /// For each message: its key's length plus 1, or 0; the key; a length; and the value.
  Buffer taken_;

  // These are the publishing thread's while it runs.
  std::string id_;
  Marker marker_;
  std::optional<std::string> unsent_;
  bool adopts_ = false;
  std::unique_ptr<Markers> markers_;
  std::unique_ptr<Client> producer_;
  std::future<void> publishing_;
};

}  // namespace

std::unique_ptr<Sink> make_sink(Address address, const SinkOptions& options) {
  if (options.format.value_or(Format::Jsonl) != Format::Jsonl) {
    throw UsageError(address.name() + ": messages are JSON, and have no other format");
  }
  if (!address.key_column.empty() || !address.time_column.empty()) {
    throw UsageError(address.name() +
                     ": key= and time= are for an input. An output's key is the job's");
  }
  return std::make_unique<KafkaSink>(std::move(address), options.overwrite);
}

}  // namespace stillwell::kafka
