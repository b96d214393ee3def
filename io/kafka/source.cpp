// A partition's position is the next offset to read. Offsets have gaps, so it is not a row count.

#include <set>

#include <fmt/format.h>

#include "io/kafka/connector.hpp"
#include "io/kafka/decoder.hpp"
#include "io/kafka/partition_merger.hpp"
#include "io/kafka/partitioning.hpp"
#include "io/kafka/topic_monitor.hpp"
#include "io/kafka/topic_verifier.hpp"
#include "io/messages/encoder.hpp"

namespace stillwell::detail::kafka {
namespace {

/// Too short for a topic to be deleted, recreated and refilled.
constexpr std::chrono::milliseconds kShortPause{250};

class KafkaSource final : public Source {
 public:
  KafkaSource(Address address, bool follow, const Membership* member)
      : address_(std::move(address)), follow_(follow), member_(member) {}
  KafkaSource(const KafkaSource&) = delete;
  KafkaSource& operator=(const KafkaSource&) = delete;
  ~KafkaSource() override { KafkaSource::close(); }

  [[nodiscard]] std::string name() const override { return address_.name(); }
  [[nodiscard]] std::string_view syntax() const override { return "jsonl"; }
  [[nodiscard]] bool follows() const override { return follow_; }
  [[nodiscard]] std::string_view line_name() const override { return "offset"; }

  std::vector<std::string> open(const Positions& positions, const SourceContext& given) override {
    const auto context = ReadContext::of(given);
    if (address_.deletes_keys && context.key != std::vector{address_.key_column}) {
      throw UsageError(name() + ": tombstones=delete needs key=, with the job's one key column");
    }
    reports_ = context.durable && !context.is_dry_run;
    columns_.clear();
    status_ = std::make_unique<ConnectionStatus>("input", name());
    make_decoder(positions.all(), context);
    connect(positions.all(), context);
    const auto stored = positions.all().find(position_name("columns:kafka/"));
    const bool is_known = stored != positions.all().end();
    if (!is_known && !fetch_sample(context)) return {};
    keeps_columns_ = is_known || decoder_.has_sample();
    is_prefetched_ = !is_known;
    if (!is_known && decoder_.size() == 0) {
      if (!deleted_keys_.empty()) advances_.clear();  // Leave the tombstones for a later run.
      return {};
    }
    std::vector<std::string> all = columns_ = decoder_.start(
        is_known ? stored->second.as_strings() : std::vector<std::string>{}, context);
    if (context.wants_headers) all.emplace_back(kHeadersColumn);
    return all;
  }

  [[nodiscard]] std::vector<DataType> types() const override {
    std::vector<DataType> all;
    for (const std::string& column : columns_) {
      const avro::Type* const type = avro_ ? avro_->type_of(column) : nullptr;
      all.push_back(type != nullptr ? DataType{type->cell_type()} : DataType{});
      if (address_.header_columns.contains(column)) all.back().cells = OutputType::Text;
      if (column == address_.time_column) all.back().cells = OutputType::Time;
    }
    return all;
  }

  [[nodiscard]] std::string avro_type(const std::string& field) const override {
    const avro::Type* const type = avro_ ? avro_->type_of(field) : nullptr;
    return type != nullptr ? type->json().json() : "";
  }

  const Rows* read() override {
    if (!std::exchange(is_prefetched_, false)) {
      deleted_keys_.clear();
      fetch_batch();
    }
    if (decoder_.size() == 0 && deleted_keys_.empty() && has_ended()) return nullptr;
    Rows& rows = decoder_.decode();
    rows.deleted_keys = deleted_keys_;
    rows.backlog = decoder_.is_full() || deferred_ || (decoder_.size() > 0 && is_merging_backlog());
    return &rows;
  }

  void mark(std::size_t rows, Positions& positions) override {
    PartitionOffsets reached = batch_start_;
    LastMessages last = last_;
    apply_advances(rows, reached, last);
    if (std::exchange(marked_, reached) != reached && member_ != nullptr && !is_finishing()) {
      // The rows were sent before this request, so the partition count is valid for all of them.
      retry({address_.timeout}, *status_,
            [&] { check_count(client_->partitions(address_.topic)); });
    }
    for (const auto& [partition, next] : marked_) {
      positions.set(position_name(partition), next);
      if (last[partition].offset >= 0) {
        positions.set(position_name(partition, "last:"), last[partition].value(next));
      }
    }
    if (member_ != nullptr) {
      Partitioning partitioning = member_->partitioning;
      if (is_finishing() && has_ended() && rows == decoder_.size()) {
        partitioning.grown_to = partitions_;
      }
      positions.set(position_name(kPartitioningPrefix), partitioning.value());
    }
    if (keeps_columns_ && !columns_.empty())
      positions.set(position_name("columns:kafka/"), Value::strings(columns_));
    if (avro_) positions.set(position_name("schemas:kafka/"), avro_->position());
    if (!cluster_.empty()) positions.set(position_name("cluster:"), cluster_);
  }

  void committed() override {
    durable_ = marked_;
    if (Clock::now() - reported_at_ >= std::chrono::seconds{1}) report(false);
  }

  // A key that looks idle may have rows waiting on an unreachable broker.
  [[nodiscard]] bool withholds_rows() const override {
    if (is_merging_backlog()) return true;
    return decoder_.size() == 0 && !has_ended() && (!last_error_.empty() || !behind_.empty());
  }

  [[nodiscard]] SourceProgress progress() const override {
    SourceProgress progress{.bytes_read = bytes_read_, .warnings = decoder_.warnings()};
    progress.tombstones = tombstones_;
    if (follow_) return progress;
    std::int64_t left = 0;
    for (const auto& [partition, end] : ends_) {
      left += std::max<std::int64_t>(end - batch_start_.at(partition), 0);
    }
    progress.fraction =
        1 - (static_cast<double>(left) / static_cast<double>(std::max<std::int64_t>(total_, 1)));
    return progress;
  }

  void close() noexcept override {
    monitor_.reset();
    verifier_.reset();
    deferred_.reset();
    merger_.reset();
    if (client_) report(true);
    client_.reset();
    status_.reset();
    if (avro_) avro_->close();
  }

 private:
  /// After the first `rows` rows of the batch are processed, `partition` is at offset `next`.
  struct Advance {
    std::int32_t partition;
    std::int64_t next;
    std::size_t rows;
    LastMessage last;
  };

  void apply_advances(std::size_t rows, PartitionOffsets& offsets, LastMessages& last) const {
    for (const Advance& advance : advances_) {
      if (advance.rows > rows) return;
      offsets[advance.partition] = advance.next;
      if (advance.last.offset >= 0) last[advance.partition] = advance.last;
    }
  }

  [[nodiscard]] bool is_finishing() const {
    return member_ != nullptr && member_->old_partitioners;
  }

  [[nodiscard]] std::string position_name(std::string_view kind) const {
    return std::string{kind} + address_.topic;
  }
  [[nodiscard]] std::string position_name(std::int32_t partition,
                                          const char* kind = "kafka:") const {
    return fmt::format("{}{}/{}", kind, address_.topic, partition);
  }
  [[nodiscard]] bool has_ended() const { return !follow_ && ends_.empty(); }
  [[nodiscard]] bool is_merging_backlog() const { return merger_ && merger_->has_backlog(); }

  void make_decoder(const Positions::Map& stored, const ReadContext& context) {
    if (address_.registry) {
      const auto schemas = stored.find(position_name("schemas:kafka/"));
      avro_ = std::make_shared<avro::AvroInput>(
          avro::Registry::open(*address_.registry, context.keep_waiting),
          schemas != stored.end() ? schemas->second : Value{});
    }
    decoder_ = Decoder{address_, avro_, context.wants_headers};
    decoder_.prepare(context,
                     context.durable && member_ == nullptr
                         ? MessageDecoder::how_to_forget_columns(position_name("columns:kafka/"))
                         : "");
  }

  void make_client(const ReadContext& context) {
    // A group member has a source, a store and a clock for each partition.
    const bool merges = context.follows_clock && !context.time.empty() && member_ == nullptr;
    // Debian's librdkafka pauses for a second when its queue is full, so queue a second's work.
    const Settings unmerged{{"queued.min.messages", address_.partition ? "100000" : "1000000"},
                            {"fetch.wait.max.ms", "100"}};
    merger_.reset();
    client_ = std::make_unique<Client>(
        address_, Client::Setup{RD_KAFKA_CONSUMER,
                                merges ? PartitionMerger::consumer_defaults() : unmerged,
                                {{"group.id", address_.setting("group.id").value_or(address_.job)},
                                 {"auto.offset.reset", "error"},
                                 {"enable.auto.commit", "false"},
                                 {"enable.partition.eof", "true"}}});
    if (merges)
      merger_ = std::make_unique<PartitionMerger>(*client_, address_, context, follow_, avro_);
  }

  void connect(const Positions::Map& stored, const ReadContext& context) {
    make_client(context);
    batch_start_ = marked_ = durable_ = reported_ = ends_ = known_ends_ = {};
    last_.clear();
    deleted_keys_.clear();
    behind_.clear();
    advances_.clear();
    total_ = 0;
    retry({address_.first_timeout()}, *status_,
          [&] { partitions_ = client_->partitions(address_.topic); });
    cluster_ = check_cluster(*client_, address_, stored, position_name("cluster:"));
    const bool has_partitioning = check_partitioning(stored);
    const bool is_new = !stored.contains(position_name(address_.partition.value_or(0)));
    const std::string start = address_.setting("auto.offset.reset").value_or("");
    const bool from_end = is_new && (start == "latest" || start == "largest" || start == "end");
    std::map<std::int32_t, std::pair<std::int64_t, std::int64_t>> extents;
    bool has_new_start = from_end || !has_partitioning;
    for (std::int32_t partition = 0; partition < partitions_; ++partition) {
      if (address_.partition.value_or(partition) != partition) continue;
      auto& [first, end] = extents[partition];
      retry({address_.timeout}, *status_, [&, &extent = extents[partition]] {
        extent = client_->extent(address_.topic, partition);
      });
      std::int64_t& next = batch_start_[partition] = from_end ? end : first;
      if (const auto own = stored.find(position_name(partition)); own != stored.end()) {
        next = own->second.as_integer();
        const auto last = stored.find(position_name(partition, "last:"));
        if (last != stored.end()) last_[partition] = LastMessage::from(last->second, next);
      } else if (!is_new) {
        next = 0;  // The partition was added since the last run, so read all of it.
        has_new_start = true;
      }
      known_ends_[partition] = end;
      if (next == end) continue;
      behind_.insert(partition);
      if (!follow_) ends_[partition] = end;
      total_ += end - next;
    }
    if (has_new_start) context.commit_start(*this);
    for (const auto& [partition, extent] : extents) {
      check_range(address_, partition, batch_start_[partition], extent);
      if (merger_) merger_->add(partition, batch_start_[partition], extent.second);
    }
    verifier_ = std::make_unique<TopicVerifier>(address_);
    for (const auto& [partition, last] : last_) verifier_->verify(partition, last);
    last_contact_ = Clock::now();
    assign(batch_start_);
    monitor_.emplace(*client_, address_, "input");
    status_->set_lag(static_cast<std::uint64_t>(total_));
  }

  /// Returns false for a group's partition whose store has no partitioning yet.
  [[nodiscard]] bool check_partitioning(const Positions::Map& stored) const {
    if (member_ == nullptr) return true;
    if (!is_finishing()) check_count(partitions_);
    const auto own = stored.find(position_name(kPartitioningPrefix));
    if (own == stored.end()) return false;
    const Partitioning found = Partitioning::from(own->second);
    if (found.count == member_->partitioning.count && !found.is_moving) return true;
    throw UsageError("the group's states were repartitioned while this member ran. Start it again");
  }

  void check_count(std::int32_t partitions) const {
    if (partitions != member_->partitioning.count) throw TopicResized(name());
  }

  void assign(const PartitionOffsets& offsets) {
    const OffsetList list = list_of(address_.topic, offsets);
    client_->check(Failure{rd_kafka_incremental_assign(client_->get(), list.get())}, "read");
  }

  Message poll(int wait_ms) {
    if (merger_) return merger_->poll(wait_ms);
    return Message{rd_kafka_consumer_poll(client_->get(), wait_ms)};
  }

  /// Fetches the first batch, until it has more than strays. Returns false if the run is to stop.
  bool fetch_sample(const ReadContext& context) {
    while (!decoder_.has_sample() && !decoder_.has_enough() && !has_ended()) {
      const bool is_check_done = context.is_dry_run && behind_.empty();
      if (decoder_.size() > 0 && (is_check_done || deferred_ || failed_)) break;
      if (is_check_done || !context.keep_waiting()) return false;
      decoder_.size() == 0 ? fetch_batch() : extend_batch();
    }
    return true;
  }

  void fetch_batch() {
    apply_advances(decoder_.size(), batch_start_, last_);
    advances_.clear();
    decoder_.clear();
    update_lag();
    if (failed_) fail();
    extend_batch();
  }

  void extend_batch() {
    constexpr int kWaitMs = 25;
    const std::size_t before = advances_.size();
    while (!decoder_.is_full() && !has_ended() && !failed_) {
      Message message = std::move(deferred_);
      if (!message) message = poll(advances_.size() == before ? kWaitMs : 0);
      if (!message) break;
      // Keys are deleted before a batch's first row.
      if (address_.deletes_keys && message->payload == nullptr && decoder_.size() > 0) {
        deferred_ = std::move(message);
        break;
      }
      consume(*message);
    }
    if (advances_.size() > before) {
      // The client reports nothing if the topic is recreated and refilled between two fetches, so
      // messages that follow any pause are held back until the topic is known to be the same.
      if (Clock::now() - last_contact_ > kShortPause) verifier_->verify_any(last_);
      last_contact_ = Clock::now();
    }
    check_monitor();
  }

  /// Reports how many offsets are left, by the ends that the last fetches have seen.
  void update_lag() {
    constexpr std::chrono::milliseconds kInterval{100};
    if (Clock::now() - lag_updated_at_ < kInterval) return;
    lag_updated_at_ = Clock::now();
    std::int64_t lag = 0;
    for (const auto& [partition, next] : batch_start_) {
      std::int64_t low = 0;
      std::int64_t high = 0;
      rd_kafka_get_watermark_offsets(client_->get(), address_.topic.c_str(), partition, &low,
                                     &high);
      lag += std::max({high, known_ends_[partition], next}) - next;
    }
    status_->set_lag(static_cast<std::uint64_t>(lag));
  }

  void consume(const rd_kafka_message_t& message) {
    const bool is_end = message.err == RD_KAFKA_RESP_ERR__PARTITION_EOF;
    if (message.err != kOk && !is_end) {
      failed_ = {message.err, message.partition, rd_kafka_message_errstr(&message)};
      return;
    }
    std::int64_t next = is_end ? message.offset : message.offset + 1;
    const auto end = ends_.find(message.partition);
    if (!follow_ && end == ends_.end()) return;
    const bool is_consumed = !is_end && (follow_ || next <= end->second);
    if (is_consumed && is_finishing() && !was_sent_before_growth(message)) {
      ends_.erase(end);
      return;
    }
    if (is_consumed) add(message);
    if (!follow_ && (is_end || next >= end->second)) {
      next = std::min(next, end->second);
      ends_.erase(end);
    }
    if (is_end) behind_.erase(message.partition);
    advances_.push_back({message.partition, next, decoder_.size(),
                         is_consumed ? LastMessage::of(message) : LastMessage{}});
  }

  [[nodiscard]] bool was_sent_before_growth(const rd_kafka_message_t& message) const {
    const std::vector<std::string> all =
        member_->old_partitioners.value_or(std::vector<std::string>{});
    return !all.empty() && std::ranges::all_of(all, [&](const std::string& partitioner) {
      return message.key == nullptr || owner_of(message, partitioner) == message.partition;
    });
  }

  [[nodiscard]] std::int32_t owner_of(const rd_kafka_message_t& message,
                                      const std::string& partitioner) const {
    return partition_of(partitioner, bytes_of(message.key, message.key_len),
                        member_->partitioning.count);
  }

  void add(const rd_kafka_message_t& message) {
    bytes_read_ += message.len;
    std::string fault;
    if (member_ != nullptr && !member_->partitioning.partitioner.empty() &&
        message.key != nullptr) {
      const std::int32_t owner = owner_of(message, member_->partitioning.partitioner);
      if (owner != message.partition) {
        fault = fmt::format("the state of the message's key has moved to partition {}", owner);
      }
    }
    if (message.payload == nullptr && address_.deletes_keys && message.key_len > 0 &&
        fault.empty()) {
      try {
        deleted_keys_.push_back(decoder_.key_of(message));
      } catch (const InputError& error) {
        fault = error.what();
      }
    }
    if (message.payload != nullptr || (address_.deletes_keys && !fault.empty())) {
      decoder_.add(message, std::move(fault));
    } else {
      ++tombstones_;
    }
  }

  /// Handles `failed_`, once earlier rows are processed. The client recovers from most errors.
  void fail() {
    const auto [code, partition, text] = std::exchange(failed_, {}).value_or(Failed{});
    if (code == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET ||
        code == RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE) {
      retry({address_.timeout}, *status_, [&, which = partition] {
        check_range(address_, which, batch_start_.at(which),
                    client_->extent(address_.topic, which));
      });
      throw InputError(fmt::format("{}, partition {}: {}", name(), partition, text));
    }
    try {
      client_->check(code, "read", text);
    } catch (const Unavailable&) {
      verifier_->verify_any(last_);  // The topic may have been gone for a moment.
    }
  }

  /// Reacts to an outage or to new partitions that the monitor has detected.
  void check_monitor() {
    const TopicMonitor::Status status = monitor_ ? monitor_->status() : TopicMonitor::Status{};
    last_error_ = status.last_error;
    if (!last_error_.empty() &&
        Clock::now() - std::max(last_contact_, status.last_contact) >= address_.timeout) {
      throw Unavailable(last_error_);
    }
    if (member_ != nullptr && !is_finishing() && status.partitions > 0) {
      check_count(status.partitions);
    }
    for (; follow_ && member_ == nullptr && partitions_ < status.partitions; ++partitions_) {
      if (merger_) merger_->add(partitions_, 0, PartitionMerger::kUnknownEnd);
      assign({{partitions_, batch_start_[partitions_] = 0}});
    }
  }

  void report(bool wait) {
    if (!reports_ || (!wait && durable_ == reported_)) return;
    (member_ != nullptr ? *member_->client : *client_)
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
  const Membership* member_;
  bool reports_ = false;
  std::unique_ptr<Client> client_;
  /// Null unless the partitions are merged by time.
  std::unique_ptr<PartitionMerger> merger_;
  std::string cluster_;
  std::int32_t partitions_ = 0;
  /// Null unless the messages are Avro.
  std::shared_ptr<avro::AvroInput> avro_;
  Decoder decoder_{address_, nullptr, false};
  std::vector<std::string> columns_;
  /// False if the columns are those of strays, which a later run should not be held to.
  bool keeps_columns_ = false;
  /// Whether the decoder has a batch that `open` has read.
  bool is_prefetched_ = false;

  PartitionOffsets batch_start_;
  LastMessages last_;
  std::vector<Advance> advances_;
  std::vector<std::string> deleted_keys_;
  /// A message that starts the next batch.
  Message deferred_;
  std::uint64_t tombstones_ = 0;
  PartitionOffsets marked_;
  PartitionOffsets durable_;
  PartitionOffsets reported_;
  Clock::time_point reported_at_;
  /// The end offsets of the partitions that are still to be read. Empty when following.
  PartitionOffsets ends_;
  /// The partitions that have not been read to their end since `open`.
  std::set<std::int32_t> behind_;
  std::int64_t total_ = 0;
  std::uint64_t bytes_read_ = 0;

  std::unique_ptr<ConnectionStatus> status_;
  /// Where each partition ended when the source was opened.
  PartitionOffsets known_ends_;
  Clock::time_point lag_updated_at_;

  std::optional<Failed> failed_;
  std::string last_error_;
  std::optional<TopicMonitor> monitor_;
  std::unique_ptr<TopicVerifier> verifier_;
  Clock::time_point last_contact_;
};

}  // namespace

std::unique_ptr<Source> make_source(Address address, const SourceOptions& options,
                                    const Membership* member) {
  check_message_options(address.name(), options);
  if (!address.passes_headers) throw UsageError(address.name() + ": headers= is for an output");
  return std::make_unique<KafkaSource>(std::move(address), options.follow, member);
}

}  // namespace stillwell::detail::kafka
