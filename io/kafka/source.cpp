// A partition's position is the next offset to read. Offsets have gaps, so it is never counted.

#include <future>
#include <set>

#include <fmt/format.h>

#include "io/kafka/decoder.hpp"
#include "io/kafka/ends.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::kafka {
namespace {

class KafkaSource final : public Source {
 public:
  KafkaSource(Address address, bool follow, const Client* member)
      : address_(std::move(address)), follow_(follow), member_(member) {}
  KafkaSource(const KafkaSource&) = delete;
  KafkaSource& operator=(const KafkaSource&) = delete;
  ~KafkaSource() override { KafkaSource::close(); }

  [[nodiscard]] std::string name() const override { return address_.name(); }
  [[nodiscard]] std::string_view syntax() const override { return "jsonl"; }
  [[nodiscard]] bool follows() const override { return follow_; }
  [[nodiscard]] std::string_view line_name() const override { return "offset"; }

  std::vector<std::string> open(const Positions& positions, const Demand& demand) override {
    reports_ = demand.durable;
    connect(positions.all());
    const auto stored = positions.all().find(position_name("columns:kafka/"));
    const bool is_known = stored != positions.all().end();
    while (!is_known && decoder_.size() == 0 && !has_ended()) {
      if (!demand.keep_waiting()) return {};
      gather();
    }
    is_gathered_ = !is_known;
    columns_.clear();
    if (!is_known && decoder_.size() == 0) return {};
    return columns_ = decoder_.start(
               is_known ? stored->second.as_strings() : std::vector<std::string>{}, demand);
  }

  const Rows* read() override {
    if (!std::exchange(is_gathered_, false)) gather();
    if (decoder_.size() == 0 && has_ended()) return nullptr;
    Rows& rows = decoder_.decode();
    rows.backlog = decoder_.is_full();
    return &rows;
  }

  void mark(std::size_t rows, Positions& positions) override {
    marked_ = before_;
    for (const Move& move : moves_) {
      if (move.rows <= rows) marked_[move.partition] = move.next;
    }
    for (const auto& [partition, next] : marked_) positions.set(position_name(partition), next);
    if (!columns_.empty()) positions.set(position_name("columns:kafka/"), Value::strings(columns_));
    if (!cluster_.empty()) positions.set(position_name("cluster:"), cluster_);
  }

  void committed() override {
    durable_ = marked_;
    if (Clock::now() - reported_at_ >= std::chrono::seconds{1}) report(false);
  }

  // The rows of a key that looks idle may be waiting behind a broker that is gone.
  [[nodiscard]] bool withholds_rows() const override {
    return decoder_.size() == 0 && !has_ended() && (!trouble_.empty() || !behind_.empty());
  }

  [[nodiscard]] SourceProgress progress() const override {
    SourceProgress progress{.bytes_read = bytes_read_, .warnings = decoder_.warnings()};
    for (std::string& warning : progress.warnings) warning.insert(0, name() + ": ");
    if (!trouble_.empty()) progress.warnings.push_back(trouble_);
    if (follow_) return progress;
    std::int64_t left = 0;
    for (const auto& [partition, end] : ends_) {
      left += std::max<std::int64_t>(end - before_.at(partition), 0);
    }
    progress.fraction =
        1 - (static_cast<double>(left) / static_cast<double>(std::max<std::int64_t>(total_, 1)));
    return progress;
  }

  void close() noexcept override {
    if (!client_) return;
    if (looking_.valid()) std::exchange(looking_, {}).wait();
    report(true);
    client_.reset();
  }

 private:
  /// Once so many of the batch's rows are taken, a partition stands at `next`.
  struct Move {
    std::int32_t partition;
    std::int64_t next;
    std::size_t rows;
  };

  [[nodiscard]] std::string position_name(const char* kind) const { return kind + address_.topic; }
  [[nodiscard]] std::string position_name(std::int32_t partition) const {
    return fmt::format("kafka:{}/{}", address_.topic, partition);
  }
  [[nodiscard]] bool has_ended() const { return !follow_ && ends_.empty(); }

  void connect(const Positions::Map& stored) {
    // Debian's librdkafka rests for a second when its queue is full, so that holds a second's work.
    client_ = std::make_unique<Client>(
        address_, Client::Setup{RD_KAFKA_CONSUMER,
                                {{"queued.min.messages", address_.partition ? "100000" : "1000000"},
                                 {"fetch.wait.max.ms", "100"}},
                                {{"group.id", address_.setting("group.id").value_or(address_.job)},
                                 {"auto.offset.reset", "error"},
                                 {"enable.auto.commit", "false"},
                                 {"enable.partition.eof", "true"}}});
    before_ = marked_ = durable_ = reported_ = ends_ = {};
    behind_.clear();
    moves_.clear();
    decoder_.clear();
    total_ = 0;
    persist(address_.first_patience(), [&] { partitions_ = client_->partitions(address_.topic); });
    check_cluster(stored);
    const bool is_new = !stored.contains(position_name(address_.partition.value_or(0)));
    const std::string start = address_.setting("auto.offset.reset").value_or("");
    const bool from_end = is_new && (start == "latest" || start == "largest" || start == "end");
    for (std::int32_t partition = 0; partition < partitions_; ++partition) {
      if (address_.partition.value_or(partition) != partition) continue;
      std::pair<std::int64_t, std::int64_t> extent;
      persist(address_.patience, [&] { extent = client_->extent(address_.topic, partition); });
      std::int64_t& next = before_[partition] = from_end ? extent.second : extent.first;
      if (const auto own = stored.find(position_name(partition)); own != stored.end()) {
        check_range(partition, next = own->second.as_integer(), extent);
      }
      if (next == extent.second) continue;
      behind_.insert(partition);
      if (!follow_) ends_[partition] = extent.second;
      total_ += extent.second - next;
    }
    assign(before_);
    looked_at_ = heard_at_ = Clock::now();
  }

  void assign(const PartitionOffsets& offsets) {
    const OffsetList list = list_of(address_.topic, offsets);
    client_->check(Failure{rd_kafka_incremental_assign(client_->get(), list.get())}, "read");
  }

  void check_cluster(const Positions::Map& stored) {
    char* const id = rd_kafka_clusterid(client_->get(), 0);
    cluster_ = id != nullptr ? id : "";
    rd_kafka_mem_free(client_->get(), id);
    const auto known = stored.find(position_name("cluster:"));
    if (cluster_.empty() || known == stored.end() || known->second == Value{cluster_}) return;
    throw UsageError(fmt::format(
        "{} is in another cluster than the one that the store has offsets for. To go on, set the "
        "offsets in _offsets, and delete its row of kind 'cluster'",
        name()));
  }

  void check_range(std::int32_t partition, std::int64_t next,
                   const std::pair<std::int64_t, std::int64_t>& extent) const {
    const auto [first, end] = extent;
    if (next >= first && next <= end) return;
    const std::string what =
        next < first
            ? fmt::format("offsets {} to {} were deleted before they were read", next, first - 1)
            : fmt::format("the store stands at offset {}, but it ends at {}. Was it made anew?",
                          next, end);
    throw InputError(fmt::format(
        "{}, partition {}: {}\nTo go on from its first message, run this with `stillwell state "
        "sql`: UPDATE _offsets SET position = {} WHERE kind = 'kafka' AND name = '{}/{}'",
        name(), partition, what, first, address_.topic, partition));
  }

  void gather() {
    constexpr int kWaitMs = 25;
    for (const Move& move : moves_) before_[move.partition] = move.next;
    moves_.clear();
    decoder_.clear();
    if (failed_) fail();
    while (!decoder_.is_full() && !has_ended() && !failed_) {
      Message message{rd_kafka_consumer_poll(client_->get(), moves_.empty() ? kWaitMs : 0)};
      if (!message) break;
      take(*message);
    }
    if (!moves_.empty()) heard_at_ = Clock::now();
    look_at_topic();
  }

  void take(const rd_kafka_message_t& message) {
    const bool is_end = message.err == RD_KAFKA_RESP_ERR__PARTITION_EOF;
    if (message.err != kOk && !is_end) {
      failed_ = {message.err, message.partition, rd_kafka_message_errstr(&message)};
      return;
    }
    std::int64_t next = is_end ? message.offset : message.offset + 1;
    const auto end = ends_.find(message.partition);
    if (!follow_ && end == ends_.end()) return;
    if (!is_end && (follow_ || next <= end->second)) {
      decoder_.add(message);
      bytes_read_ += message.len;
    }
    if (!follow_ && (is_end || next >= end->second)) {
      next = std::min(next, end->second);
      ends_.erase(end);
    }
    if (is_end) behind_.erase(message.partition);
    moves_.push_back({message.partition, next, decoder_.size()});
  }

  /// The rows before an error have been taken. The client gets over most errors by itself.
  void fail() {
    const auto [code, partition, text] = std::exchange(failed_, {}).value_or(Failed{});
    if (code == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET ||
        code == RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE) {
      persist(address_.patience, [&, which = partition] {
        check_range(which, before_.at(which), client_->extent(address_.topic, which));
      });
      throw InputError(fmt::format("{}, partition {}: {}", name(), partition, text));
    }
    try {
      client_->check(code, "read", text);
    } catch (const Unavailable& error) {
      trouble_ = error.what();
    }
  }

  /// Asks in the background whether the brokers are there, and whether the topic has grown.
  void look_at_topic() {
    constexpr std::chrono::seconds kBetweenLooks{2};
    const auto now = Clock::now();
    if (!looking_.valid() && now - looked_at_ >= kBetweenLooks) {
      looking_ =
          std::async(std::launch::async, [this] { return client_->partitions(address_.topic); });
    }
    if (!looking_.valid() || looking_.wait_for(Duration{}) != std::future_status::ready) return;
    looked_at_ = now;
    try {
      const std::int32_t count = looking_.get();
      trouble_.clear();
      heard_at_ = now;
      for (; follow_ && !address_.partition && partitions_ < count; ++partitions_) {
        assign({{partitions_, before_[partitions_] = 0}});
      }
    } catch (const Unavailable& error) {
      trouble_ = error.what();
      if (now - heard_at_ >= address_.patience) throw;
    }
  }

  void report(bool wait) {
    if (!reports_ || (!wait && durable_ == reported_)) return;
    (member_ != nullptr ? *member_ : *client_)
        .report(address_.topic, durable_, wait && member_ == nullptr);
    reported_ = durable_;
    reported_at_ = Clock::now();
  }

  struct Failed {
    Code code = kOk;
    std::int32_t partition = 0;
    std::string text{};
  };

  Address address_;
  bool follow_;
  const Client* member_;
  bool reports_ = false;
  std::unique_ptr<Client> client_;
  std::string cluster_;
  std::int32_t partitions_ = 0;
  Decoder decoder_{address_};
  std::vector<std::string> columns_;
  /// Whether the decoder has a batch that `open` has read.
  bool is_gathered_ = false;

  PartitionOffsets before_;
  std::vector<Move> moves_;
  PartitionOffsets marked_;
  PartitionOffsets durable_;
  PartitionOffsets reported_;
  Clock::time_point reported_at_;
  /// Where the partitions end that are still to be read, unless it follows.
  PartitionOffsets ends_;
  /// Those that have not been read to an end since it was opened.
  std::set<std::int32_t> behind_;
  std::int64_t total_ = 0;
  std::uint64_t bytes_read_ = 0;

  std::optional<Failed> failed_;
  std::string trouble_;
  std::future<std::int32_t> looking_;
  Clock::time_point looked_at_;
  Clock::time_point heard_at_;
};

}  // namespace

std::unique_ptr<Source> make_source(Address address, const SourceOptions& options,
                                    const Client* member) {
  if (options.format.value_or(Format::Jsonl) != Format::Jsonl) {
    throw UsageError(address.name() + ": messages are JSON, and have no other format");
  }
  if (options.dialect != Dialect{}) {
    throw UsageError(address.name() +
                     ": encoding, delimiter, quoting, decimal and missing are for files");
  }
  return std::make_unique<KafkaSource>(std::move(address), options.follow, member);
}

}  // namespace stillwell::kafka
