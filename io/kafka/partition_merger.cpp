#include "io/kafka/partition_merger.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/format.h>

namespace stillwell::detail::kafka {

Settings PartitionMerger::consumer_defaults() {
  // The queue limits apply to each partition. A broker answers one connection's requests in turn,
  // so the fetch wait is also how long a query, or a drained partition's next fetch, is delayed.
  Settings settings{{"queued.min.messages", "20000"},
                    {"queued.max.messages.kbytes", "4096"},
                    {"fetch.wait.max.ms", "20"}};
  constexpr int kQueueBackoffVersion = 0x020200FF;
  if (rd_kafka_version() >= kQueueBackoffVersion) settings["fetch.queue.backoff.ms"] = "10";
  return settings;
}

PartitionMerger::PartitionMerger(const Client& client, const Address& address,
                                 const ReadContext& context, bool follow,
                                 std::shared_ptr<avro::AvroInput> avro)
    : client_(&client),
      address_(&address),
      follow_(follow),
      decoder_(address, std::move(avro), false) {
  context_.time = context.time;
  context_.time_of_day = context.time_of_day;
  context_.time_unit = context.time_unit;
  context_.time_parser = context.time_parser;
  context_.reads.push_back(context.time);
  if (!context.time_of_day.empty()) context_.reads.push_back(context.time_of_day);
  decoder_.start({}, context_);
  time_index_ = decoder_.index_of(context.time);
  time_of_day_index_ = decoder_.index_of(context.time_of_day);
}

PartitionMerger::~PartitionMerger() {
  for (const Partition& partition : partitions_) {
    rd_kafka_queue_cb_event_enable(partition.queue.get(), nullptr, nullptr);
  }
}

void PartitionMerger::add(std::int32_t id, std::int64_t position, std::int64_t end) {
  Queue queue{rd_kafka_queue_get_partition(client_->get(), address_->topic.c_str(), id)};
  if (!queue) throw Unavailable(fmt::format("{}: cannot read partition {}", address_->name(), id));
  Partition& partition = partitions_.emplace_back();
  partition.id = id;
  partition.queue = std::move(queue);
  partition.scale.unit = context_.time_unit;
  partition.position = position;
  partition.end = end;
  partition.is_at_end = position == end;
  partition.times.has_backlog = !partition.is_at_end;
  times_.push_back(&partition.times);

  const auto on_arrival = [](rd_kafka_t* /*handle*/, void* opaque) {
    auto& merger = *static_cast<PartitionMerger*>(opaque);
    const std::scoped_lock lock{merger.mutex_};
    merger.has_arrivals_ = true;
    merger.arrived_.notify_one();
  };
  rd_kafka_queue_forward(partition.queue.get(), nullptr);
  rd_kafka_queue_cb_event_enable(partition.queue.get(), on_arrival, this);
}

bool PartitionMerger::has_backlog() const {
  return std::ranges::any_of(
      times_, [](const TimeQueue* times) { return times->has_backlog || !times->empty(); });
}

Message PartitionMerger::poll(int wait_ms) {
  if (wait_ms == 0) return take();
  // The consumer's own queue has only callbacks, and errors that concern no partition.
  if (Message error{rd_kafka_consumer_poll(client_->get(), 0)}) return error;
  if (Message message = take()) return message;
  // Before 2.2, librdkafka sleeps for up to a second once its queues are full, and does not notice
  // that they have drained. Any request wakes it.
  if (has_backlog()) query_ends();
  {
    std::unique_lock lock{mutex_};
    arrived_.wait_for(lock, std::chrono::milliseconds{wait_ms},
                      [this] { return has_arrivals_.load(); });
  }
  has_arrivals_ = true;
  return take();
}

/// Returns the next message, or null if there is none or the merge has to wait.
Message PartitionMerger::take() {
  if (has_arrivals_ && has_arrivals_.exchange(false)) {
    // Any other partition is filled when its messages run out, or when the merge looks ahead.
    for (Partition& partition : partitions_) {
      const TimeQueue& times = partition.times;
      const bool was_caught_up = !times.has_backlog && times.size() < TimeQueue::kLookAhead;
      if (times.empty() || was_caught_up) fill(partition);
    }
  }
  const auto pop = [](std::deque<Message>& messages) {
    Message message = std::move(messages.front());
    messages.pop_front();
    return message;
  };
  const auto is_awaited = [](const TimeQueue* times) {
    return times->empty() && times->has_backlog;
  };
  while (errors_.empty()) {
    if (std::ranges::any_of(times_, is_awaited)) return nullptr;
    const std::optional<MergeStep> step = next_merge_step(times_);
    if (!step) return nullptr;
    Partition& partition = partitions_[step->queue];
    if (!step->needs_rows) {
      Message message = pop(partition.messages);
      partition.times.pop();
      if (partition.times.empty()) fill(partition);
      return message;
    }
    if (!fill(partition) && partition.times.has_backlog) return nullptr;
  }
  return pop(errors_);
}

/// Buffers some of the partition's fetched messages. Returns false if there were none.
bool PartitionMerger::fill(Partition& partition) {
  const bool was_caught_up = !partition.times.has_backlog;
  Message ending = receive(partition);
  const bool has_messages = decoder_.size() > 0;
  const bool has_ending = ending != nullptr;
  if (has_messages) read_times_of(partition);
  if (has_ending) {
    partition.messages.push_back(std::move(ending));
    partition.times.push(std::array{kNoTime});
  }
  update_backlog(partition);

  // After a pause or an outage, the other partitions may have a backlog that no fetch has shown.
  constexpr std::chrono::milliseconds kFreshFor{250};
  if (was_caught_up && has_messages && partitions_.size() > 1 &&
      Clock::now() - queried_at_ > kFreshFor) {
    query_ends();
  }
  return has_messages || has_ending;
}

/// Moves messages from the partition's queue to its buffer and the decoder. Stops at, and returns,
/// an end-of-partition event or a message that is past the end of the run.
Message PartitionMerger::receive(Partition& partition) {
  constexpr std::size_t kChunk = 256;
  decoder_.clear();
  while ((follow_ || !partition.is_at_end) && decoder_.size() < kChunk && !decoder_.is_full()) {
    Message message{rd_kafka_consume_queue(partition.queue.get(), 0)};
    if (!message) break;
    const bool is_end = message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF;
    if (message->err != kOk && !is_end) {
      errors_.push_back(std::move(message));
      continue;
    }
    if (is_end || (!follow_ && message->offset >= partition.end)) {
      // The event's offset is past any transaction markers and compacted messages.
      partition.position = message->offset;
      partition.is_at_end = true;
      return message;
    }
    partition.position = message->offset + 1;
    partition.is_at_end = !follow_ && partition.position == partition.end;
    decoder_.add(*message);
    partition.messages.push_back(std::move(message));
  }
  return nullptr;
}

/// Queues the times of the decoder's messages. The source reports the bad ones later.
void PartitionMerger::read_times_of(Partition& partition) {
  const Rows& rows = decoder_.decode();
  const Column time = rows.cells.read(time_index_, 0, decoder_.size());
  const bool has_two_columns = !context_.time_of_day.empty();
  const Column of_day =
      has_two_columns ? rows.cells.read(time_of_day_index_, 0, decoder_.size()) : time;
  Problems problems;
  std::vector<RepeatedTime> repeated;  // A local time that occurs twice counts as the earlier one.
  partition.times.push(time_reader_.read(time, has_two_columns ? &of_day : nullptr, rows.origins,
                                         context_, partition.scale, problems, &repeated));
}

void PartitionMerger::update_backlog(Partition& partition) const {
  bool& has_more = partition.times.has_backlog;
  if (!follow_) {
    has_more = !partition.is_at_end;
    return;
  }
  has_more = partition.position < partition.end;
  if (has_more || partition.is_at_end) return;
  // The last fetch's high watermark includes open transactions, so it may be out of reach. An
  // end-of-partition event then comes instead.
  std::int64_t low = 0;
  std::int64_t high = kUnknownEnd;
  rd_kafka_get_watermark_offsets(client_->get(), address_->topic.c_str(), partition.id, &low,
                                 &high);
  has_more = high < 0 || partition.position < high;
}

/// Asks for all ends in one request to each broker. The topic monitor reports any outage.
void PartitionMerger::query_ends() {
  constexpr int kQueryWaitMs = 500;
  PartitionOffsets latest;
  for (const Partition& partition : partitions_) latest[partition.id] = RD_KAFKA_OFFSET_END;
  const OffsetList list = list_of(address_->topic, latest);
  const Code code = rd_kafka_offsets_for_times(client_->get(), list.get(), kQueryWaitMs);
  queried_at_ = Clock::now();
  if (code != kOk || !follow_) return;
  for (Partition& partition : partitions_) {
    const rd_kafka_topic_partition_t* const found =
        rd_kafka_topic_partition_list_find(list.get(), address_->topic.c_str(), partition.id);
    if (found == nullptr || found->err != kOk) continue;
    partition.end = std::max(partition.end, found->offset);
    update_backlog(partition);
  }
}

}  // namespace stillwell::detail::kafka
