#include "io/kafka/last_message.hpp"

#include <optional>

#include <fmt/format.h>

namespace stillwell::kafka {
namespace {

bool has_message(const Client& reader, const Address& address, std::int32_t partition,
                 const LastMessage& last) {
  const auto [first, end] = reader.extent(address.topic, partition);
  if (last.offset < first || last.offset >= end) return last.offset < first;
  std::optional<LastMessage> found;
  reader.read_range(address.topic, partition, last.offset, last.offset + 1, address.patience,
                    [&](const rd_kafka_message_t& message) { found = LastMessage::of(message); });
  return found ? *found == last : reader.topic_setting(address.topic, "cleanup.policy") != "delete";
}

}  // namespace

void check_last_messages(const Address& address, const LastMessages& messages) {
  std::unique_ptr<Client> reader;
  for (const auto& entry : messages) {
    if (entry.second.offset < 0) continue;
    if (!reader)
      reader = std::make_unique<Client>(address, Client::range_reader("read_uncommitted"));
    bool is_same = false;
    persist(address.patience,
            [&] { is_same = has_message(*reader, address, entry.first, entry.second); });
    if (is_same) continue;
    throw UsageError(fmt::format(
        "{}, partition {}: offset {} does not have the message that was read there, so the topic "
        "was deleted and made again.\nTo go on from the first message of each partition, run this "
        "with `stillwell state sql`: UPDATE _offsets SET position = 0 WHERE kind = 'kafka' AND "
        "name GLOB '{}/*'",
        address.name(), entry.first, entry.second.offset, address.topic));
  }
}

}  // namespace stillwell::kafka
