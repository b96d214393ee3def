#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include <librdkafka/rdkafka.h>

#include "core/os/connection_status.hpp"
#include "io/kafka/address.hpp"
#include "stillwell/core/error.hpp"

namespace stillwell::detail::kafka {

using Clock = std::chrono::steady_clock;
using Code = rd_kafka_resp_err_t;
inline constexpr Code kOk = RD_KAFKA_RESP_ERR_NO_ERROR;

template <auto Destroy>
struct Destroyer {
  void operator()(auto* it) const { Destroy(it); }
};
template <class T, auto Destroy>
using Owned = std::unique_ptr<T, Destroyer<Destroy>>;

using Message = Owned<rd_kafka_message_t, rd_kafka_message_destroy>;
using Topic = Owned<rd_kafka_topic_t, rd_kafka_topic_destroy>;
using Queue = Owned<rd_kafka_queue_t, rd_kafka_queue_destroy>;
using Event = Owned<rd_kafka_event_t, rd_kafka_event_destroy>;
using Failure = Owned<rd_kafka_error_t, rd_kafka_error_destroy>;
using OffsetList = Owned<rd_kafka_topic_partition_list_t, rd_kafka_topic_partition_list_destroy>;

/// Offsets by partition number, for one topic.
using PartitionOffsets = std::map<std::int32_t, std::int64_t>;
OffsetList list_of(const std::string& topic, const PartitionOffsets& offsets);

inline std::string_view bytes_of(const void* data, std::size_t size) {
  return {static_cast<const char*>(data), size};
}

/// Whether a retry cannot fix the error.
bool is_permanent(Code code);

/// A librdkafka producer or consumer. Thread-safe.
class Client {
 public:
  /// The timeout of one request.
  static constexpr int kRequestMs = 5000;

  struct Setup {
    rd_kafka_type_t type;
    /// The address's settings override `defaults`, and `fixed` overrides both.
    Settings defaults{};
    Settings fixed{};
    /// Set for a group member. Called whenever the partition assignment changes.
    std::function<void(Code, const rd_kafka_topic_partition_list_t&)> rebalance{};
  };

  /// The setup of a consumer for `read_range`.
  static Setup range_reader(const char* isolation);

  /// Throws `UsageError` for a setting that librdkafka refuses.
  Client(const Address& address, Setup setup);
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client();

  [[nodiscard]] rd_kafka_t* get() const { return handle_; }
  [[nodiscard]] Topic topic(const std::string& name) const;
  /// The topic's partition count. Throws `UsageError` if the topic does not exist.
  [[nodiscard]] std::int32_t partitions(const std::string& topic) const;
  /// The topic's replication factor.
  [[nodiscard]] std::int32_t replicas(const std::string& topic) const;
  /// Returns nullopt if the topic does not exist, and "" if this client may not read the setting.
  [[nodiscard]] std::optional<std::string> topic_setting(const std::string& topic,
                                                         std::string_view name) const;
  /// Waits for the answer to an administrative request.
  [[nodiscard]] Event answer(const Queue& queue, std::string_view doing) const;
  /// Visits the visible messages in [begin, end), and returns only after passing `end`. The client
  /// must be a consumer with `enable.partition.eof` and no group.
  void read_range(const std::string& topic, std::int32_t partition, std::int64_t begin,
                  std::int64_t end, Duration timeout,
                  const std::function<void(const rd_kafka_message_t&)>& visit) const;
  /// A partition's first offset, and the one past its last.
  [[nodiscard]] std::pair<std::int64_t, std::int64_t> extent(const std::string& topic,
                                                             std::int32_t partition) const;
  /// Commits consumer offsets, for lag monitors. If `wait` is set, waits briefly for the reply.
  void report(const std::string& topic, const PartitionOffsets& offsets, bool wait) const;

  /// The error of a failed delivery by this producer, or `kOk`.
  [[nodiscard]] Code undelivered() const;
  /// On an error, throws `Unavailable` if it is transient, `FencedError`, or else `IoError`.
  void check(Code code, std::string_view doing, std::string_view detail = {}) const;
  void check(const Failure& failure, std::string_view doing) const;

 private:
  using Metadata = Owned<const rd_kafka_metadata_t, rd_kafka_metadata_destroy>;

  [[nodiscard]] Metadata metadata(const std::string& topic) const;
  void set_callbacks(rd_kafka_conf_t* conf);

  std::string name_;
  Setup setup_;
  bool debug_;
  bool uses_scram_ = false;
  mutable std::mutex mutex_;
  /// The most recent connection error.
  std::string last_error_;
  Code undelivered_ = kOk;
  rd_kafka_t* handle_ = nullptr;
};

}  // namespace stillwell::detail::kafka
