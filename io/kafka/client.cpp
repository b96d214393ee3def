#include "io/kafka/client.hpp"

#include <algorithm>
#include <array>
#include <cstdio>
#include <span>
#include <thread>

#include <fmt/format.h>

#include "io/logging/log.hpp"
namespace stillwell::detail::kafka {
namespace {

/// Errors that a retry cannot fix. librdkafka's own flags cover only transactions.
constexpr std::array kPermanentErrors{RD_KAFKA_RESP_ERR__AUTHENTICATION,
                                      RD_KAFKA_RESP_ERR__INVALID_ARG,
                                      RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE,
                                      RD_KAFKA_RESP_ERR__BAD_COMPRESSION,
                                      RD_KAFKA_RESP_ERR__NOT_IMPLEMENTED,
                                      RD_KAFKA_RESP_ERR__BAD_MSG,
                                      RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED,
                                      RD_KAFKA_RESP_ERR_FENCED_INSTANCE_ID,
                                      RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED,
                                      RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED,
                                      RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
                                      RD_KAFKA_RESP_ERR_INCONSISTENT_GROUP_PROTOCOL,
                                      RD_KAFKA_RESP_ERR_INVALID_RECORD,
                                      RD_KAFKA_RESP_ERR_INVALID_SESSION_TIMEOUT,
                                      RD_KAFKA_RESP_ERR_INVALID_TRANSACTION_TIMEOUT,
                                      RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE,
                                      RD_KAFKA_RESP_ERR_POLICY_VIOLATION,
                                      RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE};
constexpr std::array kFenced{RD_KAFKA_RESP_ERR__FENCED, RD_KAFKA_RESP_ERR_PRODUCER_FENCED};

using Reason = std::array<char, 512>;

Client& client_of(const rd_kafka_t* handle) {
  return *static_cast<Client*>(rd_kafka_opaque(handle));
}

}  // namespace

bool is_permanent(Code code) { return std::ranges::count(kPermanentErrors, code) > 0; }

OffsetList list_of(const std::string& topic, const PartitionOffsets& offsets) {
  OffsetList list{rd_kafka_topic_partition_list_new(static_cast<int>(offsets.size()))};
  for (const auto& [partition, offset] : offsets) {
    rd_kafka_topic_partition_list_add(list.get(), topic.c_str(), partition)->offset = offset;
  }
  return list;
}

void retry(Duration timeout, const std::function<void()>& attempt) {
  detail::retry({timeout}, {}, attempt);
}

Client::Setup Client::range_reader(const char* isolation) {
  return {RD_KAFKA_CONSUMER,
          {},
          {{"isolation.level", isolation},
           {"allow.auto.create.topics", "false"},
           {"auto.offset.reset", "earliest"},
           {"enable.auto.commit", "false"},
           {"enable.partition.eof", "true"},
           {"fetch.wait.max.ms", "20"}}};
}

Client::Client(const Address& address, Setup setup)
    : name_(address.name()), setup_(std::move(setup)), debug_(address.setting("debug")) {
  Owned<rd_kafka_conf_t, rd_kafka_conf_destroy> conf{rd_kafka_conf_new()};
  Settings own{{"client.id", "stillwell"}, {"reconnect.backoff.max.ms", "1000"}};
  for (const char* name : {"sasl.mechanism", "sasl.mechanisms"}) {
    uses_scram_ |= address.setting(name).value_or("").starts_with("SCRAM");
  }
  Settings given = address.settings;
  given.erase("transactional.id");
  given.erase("group.id");
  given["bootstrap.servers"] = address.brokers;
  Reason reason{};
  for (const Settings* settings : {&own, &setup_.defaults, &given, &setup_.fixed}) {
    for (const auto& [name, value] : *settings) {
      if (rd_kafka_conf_set(conf.get(), name.c_str(), value.c_str(), reason.data(),
                            reason.size()) != RD_KAFKA_CONF_OK) {
        throw UsageError(fmt::format("{}: {}", name_, reason.data()));
      }
    }
  }
  set_callbacks(conf.get());
  handle_ = rd_kafka_new(setup_.type, conf.get(), reason.data(), reason.size());
  if (handle_ == nullptr) throw UsageError(fmt::format("{}: {}", name_, reason.data()));
  (void)conf.release();  // NOLINT(bugprone-unused-return-value): the handle owns it now.
  if (setup_.fixed.contains("group.id")) rd_kafka_poll_set_consumer(handle_);
}

Client::~Client() {
  if (setup_.rebalance) rd_kafka_consumer_close(handle_);
  rd_kafka_destroy_flags(handle_, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
}

void Client::set_callbacks(rd_kafka_conf_t* conf) {
  rd_kafka_conf_set_opaque(conf, this);
  rd_kafka_conf_set_log_cb(
      conf, [](const rd_kafka_t* handle, int /*level*/, const char* facility, const char* text) {
        if (handle == nullptr) return;
        Client& client = client_of(handle);
        if (client.debug_) {
          write_log(LogLevel::Debug, "kafka", fmt::format("{}: {}", facility, text));
        }
        if (std::string_view{facility} != "FAIL") return;
        const std::string_view line{text};
        const std::scoped_lock lock{client.mutex_};
        client.last_error_ = line.substr(line.find("]: ") + 3);  // Skip the thread name.
      });
  rd_kafka_conf_set_error_cb(conf, [](rd_kafka_t*, int, const char*, void*) {});
  rd_kafka_conf_set_offset_commit_cb(
      conf, [](rd_kafka_t*, Code, rd_kafka_topic_partition_list_t*, void*) {});
  rd_kafka_conf_set_dr_msg_cb(conf, [](rd_kafka_t* handle, const rd_kafka_message_t* sent, void*) {
    Client& client = client_of(handle);
    const std::scoped_lock lock{client.mutex_};
    if (sent->err != kOk && !is_permanent(client.undelivered_)) client.undelivered_ = sent->err;
  });
  if (!setup_.rebalance) return;
  rd_kafka_conf_set_rebalance_cb(
      conf, [](rd_kafka_t* handle, Code code, rd_kafka_topic_partition_list_t* list, void*) {
        client_of(handle).setup_.rebalance(code, *list);
        // A group member fetches nothing itself: each partition has a separate consumer.
        const bool gains = code == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
        rd_kafka_assign(handle, gains ? list_of({}, {}).get() : nullptr);
      });
}

Topic Client::topic(const std::string& name) const {
  Topic made{rd_kafka_topic_new(handle_, name.c_str(), nullptr)};
  if (made) return made;
  throw UsageError(fmt::format("{}: {}", name_, rd_kafka_err2str(rd_kafka_last_error())));
}

std::int32_t Client::partitions(const std::string& topic) const {
  return metadata(topic)->topics->partition_cnt;
}

std::int32_t Client::replicas(const std::string& topic) const {
  return metadata(topic)->topics->partitions->replica_cnt;
}

Client::Metadata Client::metadata(const std::string& topic) const {
  // A new topic, perhaps created by this request, takes a moment to appear in the metadata.
  constexpr std::chrono::seconds kPropagationDelay{2};
  const Topic named = this->topic(topic);
  for (const auto start = Clock::now();;) {
    const rd_kafka_metadata_t* found = nullptr;
    check(rd_kafka_metadata(handle_, 0, named.get(), &found, kRequestMs), "reach a broker");
    Metadata metadata{found};
    if (metadata->topic_cnt == 0) throw Unavailable(name_ + ": the broker sent no metadata");
    if (metadata->topics->err != RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) {
      check(metadata->topics->err, "look up " + topic);
      const std::span all{metadata->topics->partitions,
                          static_cast<std::size_t>(metadata->topics->partition_cnt)};
      const auto leaderless = std::ranges::find(all, -1, &rd_kafka_metadata_partition_t::leader);
      if (leaderless == all.end()) return metadata;
      throw Unavailable(
          fmt::format("{}: partition {} of {} has no leader", name_, leaderless->id, topic));
    }
    if (Clock::now() - start > kPropagationDelay) {
      throw UsageError(fmt::format("{}: there is no topic {}", name_, topic));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds{100});
  }
}

Event Client::answer(const Queue& queue, std::string_view doing) const {
  Event event{rd_kafka_queue_poll(queue.get(), 2 * kRequestMs)};
  check(event ? rd_kafka_event_error(event.get()) : RD_KAFKA_RESP_ERR__TIMED_OUT, doing);
  return event;
}

std::optional<std::string> Client::topic_setting(const std::string& topic,
                                                 std::string_view name) const {
  const Queue queue{rd_kafka_queue_new(handle_)};
  const Owned<rd_kafka_ConfigResource_t, rd_kafka_ConfigResource_destroy> resource{
      rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic.c_str())};
  rd_kafka_ConfigResource_t* asked = resource.get();
  rd_kafka_DescribeConfigs(handle_, &asked, 1, nullptr, queue.get());
  const Event event = answer(queue, "describe " + topic);
  std::size_t count = 0;
  const rd_kafka_ConfigResource_t* const found = *rd_kafka_DescribeConfigs_result_resources(
      rd_kafka_event_DescribeConfigs_result(event.get()), &count);
  if (rd_kafka_ConfigResource_error(found) == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) return {};
  const rd_kafka_ConfigEntry_t** const entries = rd_kafka_ConfigResource_configs(found, &count);
  for (const rd_kafka_ConfigEntry_t* entry : std::span{entries, count}) {
    if (rd_kafka_ConfigEntry_name(entry) != name) continue;
    if (const char* const value = rd_kafka_ConfigEntry_value(entry)) return value;
  }
  return "";
}

void Client::read_range(const std::string& topic, std::int32_t partition, std::int64_t begin,
                        std::int64_t end, Duration timeout,
                        const std::function<void(const rd_kafka_message_t&)>& visit) const {
  if (begin >= end) return;
  const Topic named = this->topic(topic);
  if (rd_kafka_consume_start(named.get(), partition, begin) != 0) {
    check(rd_kafka_last_error(), "read " + topic);
  }
  const std::shared_ptr<void> stop{nullptr,
                                   [&](void*) { rd_kafka_consume_stop(named.get(), partition); }};
  for (auto moved = Clock::now(); begin < end;) {
    const Message message{rd_kafka_consume(named.get(), partition, 100)};
    if (!message) {
      if (Clock::now() - moved < timeout) continue;
      throw Unavailable(fmt::format(
          "{}: cannot read {} past offset {}. Its broker is gone, or another producer has left a "
          "transaction open there",
          name_, topic, begin));
    }
    const bool is_end = message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF;
    if (!is_end) check(message->err, "read " + topic);
    if (!is_end && message->offset < end) visit(*message);
    begin = is_end ? message->offset : message->offset + 1;
    moved = Clock::now();
  }
}

std::pair<std::int64_t, std::int64_t> Client::extent(const std::string& topic,
                                                     std::int32_t partition) const {
  std::pair<std::int64_t, std::int64_t> found;
  check(rd_kafka_query_watermark_offsets(handle_, topic.c_str(), partition, &found.first,
                                         &found.second, kRequestMs),
        fmt::format("find the ends of partition {} of {}", partition, topic));
  return found;
}

void Client::report(const std::string& topic, const PartitionOffsets& offsets, bool wait) const {
  constexpr int kCommitWaitMs = 2000;
  if (offsets.empty()) return;
  const Queue answers{wait ? rd_kafka_queue_new(handle_) : nullptr};
  const OffsetList list = list_of(topic, offsets);
  if (!wait) {
    rd_kafka_commit(handle_, list.get(), 1);
  } else if (rd_kafka_commit_queue(handle_, list.get(), answers.get(), nullptr, nullptr) == kOk) {
    const Event answer{rd_kafka_queue_poll(answers.get(), kCommitWaitMs)};
  }
}

Code Client::undelivered() const {
  const std::scoped_lock lock{mutex_};
  return undelivered_;
}

void Client::check(Code code, std::string_view doing, std::string_view detail) const {
  if (code == kOk) return;
  Reason fatal{};
  // A producer can be recreated, but a consumer's fatal error concerns its group membership.
  const bool is_final = code == RD_KAFKA_RESP_ERR__FATAL && setup_.type == RD_KAFKA_CONSUMER;
  if (code == RD_KAFKA_RESP_ERR__FATAL) {
    code = rd_kafka_fatal_error(handle_, fatal.data(), fatal.size());
    detail = fatal.data();
  }
  std::string message = fmt::format("{}: cannot {}: {}", name_, doing,
                                    detail.empty() ? rd_kafka_err2str(code) : detail);
  if (std::ranges::count(kFenced, code) > 0) {
    throw FencedError(message +
                      ". Another job has taken its transactional.id, or a transaction ran out of "
                      "time. Nothing is lost: run the job again to resume");
  }
  if (code == RD_KAFKA_RESP_ERR_FENCED_INSTANCE_ID) {
    message += ". Give each member a group.instance.id of its own";
  }
  if (is_final || is_permanent(code)) throw IoError(message, EIO);
  const std::scoped_lock lock{mutex_};
  if (!last_error_.empty()) message += ". " + last_error_;
  constexpr int kScramFixVersion = 0x020601FF;
  if (uses_scram_ && rd_kafka_version() < kScramFixVersion &&
      last_error_.find("invalid credentials") != std::string::npos) {
    throw IoError(
        fmt::format(
            "{}. If they are right, the cause is librdkafka {}: SCRAM with Kafka 4 needs 2.6.1 or "
            "later. Build with a newer one, or use another mechanism, such as PLAIN over TLS",
            message, rd_kafka_version_str()),
        EACCES);
  }
  throw Unavailable(message);
}

void Client::check(const Failure& failure, std::string_view doing) const {
  if (!failure) return;
  check(rd_kafka_error_code(failure.get()), doing, rd_kafka_error_string(failure.get()));
}

}  // namespace stillwell::detail::kafka
