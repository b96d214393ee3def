#include "io/kafka/markers.hpp"

#include <array>

#include <fmt/format.h>

#include "state/format/from_json.hpp"

namespace stillwell::detail::kafka {
namespace {

void make_topic(const Client& client, const std::string& topic, std::int32_t replicas) {
  std::array<char, 256> reason{};
  const Owned<rd_kafka_NewTopic_t, rd_kafka_NewTopic_destroy> wanted{
      rd_kafka_NewTopic_new(topic.c_str(), 1, replicas, reason.data(), reason.size())};
  rd_kafka_NewTopic_t* asked = wanted.get();
  rd_kafka_NewTopic_set_config(asked, "cleanup.policy", "compact");
  // Keep segments small: startup reads the whole topic, and only closed segments are compacted.
  rd_kafka_NewTopic_set_config(asked, "segment.bytes", "16777216");
  const Queue queue{rd_kafka_queue_new(client.get())};
  rd_kafka_CreateTopics(client.get(), &asked, 1, nullptr, queue.get());
  const std::string doing = "make the compacted topic " + topic;
  const Event answer = client.answer(queue, doing);
  std::size_t count = 0;
  const Code code = rd_kafka_topic_result_error(*rd_kafka_CreateTopics_result_topics(
      rd_kafka_event_CreateTopics_result(answer.get()), &count));
  if (code != RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS) client.check(code, doing);
}

std::optional<Marker> parse_marker(const rd_kafka_message_t& message) try {
  if (message.payload == nullptr) return std::nullopt;
  const Value found = json::read_value(json::parse(bytes_of(message.payload, message.len)));
  const auto byte = [&](const char* name) {
    return found[name].is_null() ? 0 : found[name].as_integer();
  };
  return Marker{found["store"].as_string(), found["batch"].as_integer(), byte("from"), byte("to")};
} catch (const Error&) {
  return Marker{"unreadable"};
}

}  // namespace

std::string Marker::text() const {
  return Value::object({{"store", store}, {"batch", batch}, {"from", from}, {"to", to}}).json();
}

const std::optional<Marker>& Markers::newest() {
  const Client client{address_, Client::range_reader("read_uncommitted")};
  if (!has_topic_) {
    const std::optional<std::string> policy =
        client.topic_setting(address_.markers, "cleanup.policy");
    if (!policy) make_topic(client, address_.markers, client.replicas(address_.topic));
    // A client that may not see the policy assumes that it is correct.
    if (policy && !policy->empty() && *policy != "compact") {
      throw UsageError(
          fmt::format("{}: the topic {} has cleanup.policy={}, so it would lose the record of "
                      "published batches. "
                      "Set the policy to compact, or name another topic with markers=",
                      address_.name(), address_.markers, *policy));
    }
    (void)client.partitions(address_.markers);
    has_topic_ = true;
  }
  const auto [begin, end] = client.extent(address_.markers, 0);
  const auto visit = [&](const rd_kafka_message_t& message) {
    if (bytes_of(message.key, message.key_len) != id_) return;
    std::optional<Marker> marker = parse_marker(message);
    if (marker != newest_) first_ = message.offset;
    last_ = message.offset;
    newest_ = std::move(marker);
  };
  client.read_range(address_.markers, 0, std::max(begin, next_), end, address_.timeout, visit);
  next_ = end;
  return newest_;
}

bool Markers::newest_is_committed() const {
  bool found = false;
  const Client client{address_, Client::range_reader("read_committed")};
  client.read_range(address_.markers, 0, first_, last_ + 1, address_.timeout,
                    [&](const rd_kafka_message_t& message) {
                      found |= bytes_of(message.key, message.key_len) == id_;
                    });
  return found;
}

}  // namespace stillwell::detail::kafka
