#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <vector>

#include "io/kafka/decoder.hpp"
#include "io/reading/merge_order.hpp"

namespace stillwell::detail::kafka {

/// Polls a consumer so that its partitions are merged by the job's time column. It waits for a
/// partition that has a backlog, and never for one that is caught up.
///
/// Each partition has its own librdkafka queue, which stops fetching when it is full. That bounds
/// the memory without pausing partitions, which would discard their fetched messages.
class PartitionMerger {
 public:
  static constexpr std::int64_t kUnknownEnd = -1;

  /// The settings that the consumer should have by default.
  static Settings consumer_defaults();

  /// The client, the address and the context's time parser must outlive the merger.
  PartitionMerger(const Client& client, const Address& address, const ReadContext& context,
                  bool follow, std::shared_ptr<avro::AvroInput> avro);
  PartitionMerger(const PartitionMerger&) = delete;
  PartitionMerger& operator=(const PartitionMerger&) = delete;
  ~PartitionMerger();

  /// Call for each partition in ascending order, before it is assigned at `position`. Unless the
  /// topic is followed, the partition is read only up to `end`.
  void add(std::int32_t id, std::int64_t position, std::int64_t end);

  /// As `rd_kafka_consumer_poll`. An end-of-partition event keeps its place in its partition, and
  /// an error comes at once.
  Message poll(int wait_ms);

  /// Whether any message is buffered or awaited.
  [[nodiscard]] bool has_backlog() const;

 private:
  struct Partition {
    std::int32_t id = 0;
    Queue queue;
    /// The messages taken from `queue`, and their times.
    std::deque<Message> messages;
    TimeQueue times;
    TimeScale scale;
    /// The offset that follows `messages`.
    std::int64_t position = 0;
    /// The end of the messages that are known to be readable.
    std::int64_t end = 0;
    /// Whether no message has come since the partition was last seen to be at its end.
    bool is_at_end = false;
  };

  Message take();
  bool fill(Partition& partition);
  Message receive(Partition& partition);
  void read_times_of(Partition& partition);
  void update_backlog(Partition& partition) const;
  void query_ends();

  const Client* client_;
  const Address* address_;
  bool follow_;
  std::deque<Partition> partitions_;
  std::vector<TimeQueue*> times_;
  std::deque<Message> errors_;
  Clock::time_point queried_at_ = Clock::now();

  /// Reads only the job's time columns.
  ReadContext context_;
  Decoder decoder_;
  std::size_t time_index_ = 0;
  std::size_t time_of_day_index_ = 0;
  MergeTimeReader time_reader_;

  /// Set by librdkafka's threads when an empty queue receives something.
  std::atomic<bool> has_arrivals_ = false;
  std::mutex mutex_;
  std::condition_variable arrived_;
};

}  // namespace stillwell::detail::kafka
