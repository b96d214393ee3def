#include "io/kafka/markers.hpp"

#include <array>

#include <fmt/format.h>

#include "state/json/from_json.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::kafka {
namespace {

Client::Setup marker_reader(const char* isolation) {
  return {RD_KAFKA_CONSUMER,
          {},
          {{"isolation.level", isolation},
           {"allow.auto.create.topics", "false"},
           {"auto.offset.reset", "earliest"},
           {"enable.auto.commit", "false"},
           {"enable.partition.eof", "true"},
           {"fetch.wait.max.ms", "20"}}};
}

Event answer_from(const Client& client, const Queue& queue, std::string_view doing) {
  Event answer{rd_kafka_queue_poll(queue.get(), 2 * Client::kRequestMs)};
  client.check(answer ? rd_kafka_event_error(answer.get()) : RD_KAFKA_RESP_ERR__TIMED_OUT, doing);
  return answer;
}

/// Nothing if there is no such topic. A client that may not see it must take it on trust.
std::optional<std::string> cleanup_policy(const Client& client, const std::string& topic) {
  const Queue queue{rd_kafka_queue_new(client.get())};
  const Owned<rd_kafka_ConfigResource_t, rd_kafka_ConfigResource_destroy> resource{
      rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic.c_str())};
  rd_kafka_ConfigResource_t* asked = resource.get();
  rd_kafka_DescribeConfigs(client.get(), &asked, 1, nullptr, queue.get());
  const Event answer = answer_from(client, queue, "describe " + topic);
  std::size_t count = 0;
  const rd_kafka_ConfigResource_t* const found = *rd_kafka_DescribeConfigs_result_resources(
      rd_kafka_event_DescribeConfigs_result(answer.get()), &count);
  if (rd_kafka_ConfigResource_error(found) == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) return {};
  const rd_kafka_ConfigEntry_t** const entries = rd_kafka_ConfigResource_configs(found, &count);
  for (const rd_kafka_ConfigEntry_t* entry : std::span{entries, count}) {
    if (std::string_view{rd_kafka_ConfigEntry_name(entry)} != "cleanup.policy") continue;
    if (const char* const value = rd_kafka_ConfigEntry_value(entry)) return value;
  }
  return "compact";
}

void make_topic(const Client& client, const std::string& topic) {
  std::array<char, 256> reason{};
  const Owned<rd_kafka_NewTopic_t, rd_kafka_NewTopic_destroy> wanted{
      rd_kafka_NewTopic_new(topic.c_str(), 1, -1, reason.data(), reason.size())};
  rd_kafka_NewTopic_t* asked = wanted.get();
  rd_kafka_NewTopic_set_config(asked, "cleanup.policy", "compact");
  // A start reads all of it, and only closed segments are compacted.
  rd_kafka_NewTopic_set_config(asked, "segment.bytes", "16777216");
  const Queue queue{rd_kafka_queue_new(client.get())};
  rd_kafka_CreateTopics(client.get(), &asked, 1, nullptr, queue.get());
  const std::string doing = "make the compacted topic " + topic;
  const Event answer = answer_from(client, queue, doing);
  std::size_t count = 0;
  const Code code = rd_kafka_topic_result_error(*rd_kafka_CreateTopics_result_topics(
      rd_kafka_event_CreateTopics_result(answer.get()), &count));
  if (code != RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS) client.check(code, doing);
}

/// Visits the messages that it can see in a range of offsets. It ends only once it has passed them.
void read_range(const Client& client, const Address& address, std::int64_t begin, std::int64_t end,
                const std::function<void(const rd_kafka_message_t&)>& visit) {
  if (begin >= end) return;
  const Topic topic = client.topic(address.markers);
  if (rd_kafka_consume_start(topic.get(), 0, begin) != 0) {
    client.check(rd_kafka_last_error(), "read " + address.markers);
  }
  const std::shared_ptr<void> stop{nullptr, [&](void*) { rd_kafka_consume_stop(topic.get(), 0); }};
  for (auto moved = Clock::now(); begin < end;) {
    const Message message{rd_kafka_consume(topic.get(), 0, 100)};
    if (!message) {
      if (Clock::now() - moved < address.patience) continue;
      throw Unavailable(fmt::format(
          "{}: cannot read {} past offset {}. Its broker is gone, or another producer has left a "
          "transaction open there",
          address.name(), address.markers, begin));
    }
    const bool is_end = message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF;
    if (!is_end) client.check(message->err, "read " + address.markers);
    if (!is_end && message->offset < end) visit(*message);
    begin = is_end ? message->offset : message->offset + 1;
    moved = Clock::now();
  }
}

}  // namespace

std::string Marker::text() const {
  return Value::object({{"store", store}, {"batch", batch}}).json();
}

const std::optional<Marker>& Markers::newest() {
  const Client client{address_, marker_reader("read_uncommitted")};
  if (!has_topic_) {
    const std::optional<std::string> policy = cleanup_policy(client, address_.markers);
    if (!policy) make_topic(client, address_.markers);
    if (policy.value_or("compact") != "compact") {
      throw UsageError(fmt::format(
          "{}: the topic {} has cleanup.policy={}, and would forget what has been published. Make "
          "that compact, or name another with markers=",
          address_.name(), address_.markers, policy.value_or("")));
    }
    (void)client.partitions(address_.markers);
    has_topic_ = true;
  }
  const auto [begin, end] = client.extent(address_.markers, 0);
  read_range(client, address_, std::max(begin, next_), end, [&](const rd_kafka_message_t& message) {
    if (bytes_of(message.key, message.key_len) != id_) return;
    std::optional<Marker> marker;
    try {
      if (message.payload != nullptr) {
        const Value found = json::read_value(json::parse(bytes_of(message.payload, message.len)));
        marker = Marker{found["store"].as_string(), found["batch"].as_integer()};
      }
    } catch (const Error&) {
      marker = Marker{"unreadable"};
    }
    if (marker != newest_) first_ = message.offset;
    last_ = message.offset;
    newest_ = std::move(marker);
  });
  next_ = end;
  return newest_;
}

bool Markers::newest_is_committed() const {
  bool found = false;
  const Client client{address_, marker_reader("read_committed")};
  read_range(client, address_, first_, last_ + 1, [&](const rd_kafka_message_t& message) {
    found |= bytes_of(message.key, message.key_len) == id_;
  });
  return found;
}

}  // namespace stillwell::kafka
