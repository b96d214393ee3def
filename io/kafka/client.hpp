#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include <librdkafka/rdkafka.h>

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

/// An offset for each of some partitions of a topic.
using PartitionOffsets = std::map<std::int32_t, std::int64_t>;
OffsetList list_of(const std::string& topic, const PartitionOffsets& offsets);

inline std::string_view bytes_of(const void* data, std::size_t size) {
  return {static_cast<const char*>(data), size};
}

/// Whether no second try would change it.
bool is_lasting(Code code);

/// A failure that may pass: the brokers cannot be reached, or are changing their roles.
class Unavailable : public IoError {
 public:
  explicit Unavailable(const std::string& message) : IoError(message, ETIMEDOUT) {}
};

/// Calls `attempt` until it ends without `Unavailable`, for at most so long.
void persist(Duration timeout, const std::function<void()>& attempt);

/// A producer or a consumer. Any thread may use it.
class Client {
 public:
  /// How long one request is waited for.
  static constexpr int kRequestMs = 5000;

  struct Setup {
    rd_kafka_type_t type;
    /// The address's settings come after the first, and before the second.
    Settings defaults{};
    Settings fixed{};
    /// For a member of a group: is told of each change of its partitions.
    std::function<void(Code, const rd_kafka_topic_partition_list_t&)> rebalance{};
  };

  /// For `read_range`.
  static Setup range_reader(const char* isolation);

  /// Throws `UsageError` for a setting that librdkafka refuses.
  Client(const Address& address, Setup setup);
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client();

  [[nodiscard]] rd_kafka_t* get() const { return handle_; }
  [[nodiscard]] Topic topic(const std::string& name) const;
  /// How many it has. Throws `UsageError` if there is no such topic.
  [[nodiscard]] std::int32_t partitions(const std::string& topic) const;
  /// On how many brokers it is kept.
  [[nodiscard]] std::int32_t replicas(const std::string& topic) const;
  /// One of its settings. Nothing if there is no such topic, and empty if this client may not see
  /// it.
  [[nodiscard]] std::optional<std::string> topic_setting(const std::string& topic,
                                                         std::string_view name) const;
  /// Waits for the answer to an administrative request.
  [[nodiscard]] Event answer(const Queue& queue, std::string_view doing) const;
  /// Visits the messages that it can see in a range of a partition's offsets, and ends only once it
  /// has passed them. It must be a consumer with `enable.partition.eof` and no group.
  void read_range(const std::string& topic, std::int32_t partition, std::int64_t begin,
                  std::int64_t end, Duration timeout,
                  const std::function<void(const rd_kafka_message_t&)>& visit) const;
  /// A partition's first offset, and the one past its last.
  [[nodiscard]] std::pair<std::int64_t, std::int64_t> extent(const std::string& topic,
                                                             std::int32_t partition) const;
  /// Tells lag monitors. It waits for an answer only briefly, and only if asked to.
  void report(const std::string& topic, const PartitionOffsets& offsets, bool wait) const;

  /// Why a message of this producer could not be delivered, if one could not.
  [[nodiscard]] Code undelivered() const;
  /// Throws `Unavailable` if it may pass, `FencedError`, or else `IoError`.
  void check(Code code, std::string_view doing, std::string_view detail = {}) const;
  void check(const Failure& failure, std::string_view doing) const;

 private:
  using Metadata = Owned<const rd_kafka_metadata_t, rd_kafka_metadata_destroy>;

  [[nodiscard]] Metadata metadata(const std::string& topic) const;
  static Client& of(const rd_kafka_t* handle);
  void set_callbacks(rd_kafka_conf_t* conf);

  std::string name_;
  Setup setup_;
  bool debugs_;
  bool uses_scram_ = false;
  mutable std::mutex mutex_;
  /// The last thing that went wrong with a connection.
  std::string trouble_;
  Code undelivered_ = kOk;
  rd_kafka_t* handle_ = nullptr;
};

}  // namespace stillwell::detail::kafka
